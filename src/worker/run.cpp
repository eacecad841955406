// Puts a worker's process together.

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <boost/algorithm/string/join.hpp>

#include "base/address.hpp"
#include "base/environment.hpp"
#include "base/fd.hpp"
#include "base/machine.hpp"
#include "base/random.hpp"
#include "baton/capabilities.hpp"
#include "cluster/discovery/registration.hpp"
#include "cluster/drain.hpp"
#include "model/vocabulary.hpp"
#include "monitoring/routes.hpp"
#include "openai/api.hpp"
#include "worker/loaded_model.hpp"
#include "worker/proxied_steps.hpp"
#include "worker/services.hpp"

namespace baton::worker {
namespace {

constexpr unsigned seconds_to_end = 10;

/// Where other workers should dial this one. Of several interfaces, that is the one that leads to a router,
/// or to etcd.
Result<http::Url> own_url(const Settings& settings, std::uint16_t port, std::span<const http::Url> routers) {
    if (!settings.advertise.empty()) {
        BATON_LET(addresses, Address::resolve(settings.advertise, port));
        return http::Url{addresses.front().host(), addresses.front().port()};
    }
    BATON_LET(bound, Address::resolve(settings.front.host, port));
    if (bound.front().is_wildcard() && !routers.empty()) {
        for (const Address& target :
             Address::resolve(routers.front().authority(), 0).value_or(std::vector<Address>())) {
            // Connecting a datagram socket picks a route and sends nothing.
            const Fd probe(socket(target.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
            if (!target.is_loopback() && connect(probe.get(), target.get(), target.length()) == 0) {
                return http::Url{Address::of_socket(probe.get()).host(), port};
            }
        }
    }
    const auto reachable = bound.front().reachable_at();
    return http::Url{reachable.empty() ? settings.front.host : reachable.front().host(), port};
}

/// Those named by the back end or the environment. If none is, the agent chooses among Baton's own.
std::vector<std::string> transports_of(const ModelSettings& settings) {
    return settings.backend == "baton" ? environment::transports() : std::vector{settings.backend};
}

AgentOptions agent_options(const Settings& settings, const cluster::Description& self, const http::Url& url) {
    AgentOptions options{.name = self.id,
                         .encryption = settings.plaintext ? Encryption::never : Encryption::between_hosts};
    if (settings.model.backend != "baton") {
        options.transports = {settings.model.backend};
        // These libraries listen at both ends of a connection.
        options.host = settings.front.host;
    }
    // Only a prefill worker is read from.
    if (settings.role == cluster::Role::prefill) {
        options.host = settings.front.host;
        options.port = settings.transfer_port;
        if (!settings.advertise.empty()) options.advertise = {url.host};
    }
    return options;
}

std::string model_name(const Settings& settings) {
    if (!settings.model.served_name.empty()) return settings.model.served_name;
    const std::string stem = settings.model_file.stem();
    // The first part of a split model is NAME-00001-of-0000N.gguf.
    return stem.substr(0, stem.rfind("-00001-of-"));
}

}  // namespace

void warn_of_backend(const ModelSettings& settings) {
    for (const std::string& transport : transports_of(settings)) {
        // The agent refuses one that is unknown. A hand-off makes no puts, so it needs no fence against them.
        const Capabilities capabilities = capabilities_of(transport).value_or(Capabilities());
        std::vector<std::string> lacks;
        if (!capabilities.confidential) lacks.emplace_back("encrypt the KV cache");
        if (!capabilities.guarded) lacks.emplace_back("guard its ports");
        if (lacks.empty()) continue;
        spdlog::warn("the {} back end does not {}; use it only on a trusted network", transport,
                     boost::join(lacks, " or "));
    }
}

Result<> run(const Settings& settings) {
    warn_of_backend(settings.model);
    std::vector<http::Url> routers;
    for (const std::string& text : settings.join) {
        BATON_LET(url, http::parse_url(text));
        const auto is_same = [&](const http::Url& other) { return other.to_string() == url.to_string(); };
        if (std::ranges::none_of(routers, is_same)) routers.push_back(url);
    }
    const bool uses_etcd = !settings.etcd.endpoints.empty();
    // Behind a router the API would be a way round the router's key.
    const bool serves_api = routers.empty() && !uses_etcd && !settings.behind_router;

    monitoring::Recorder recorder;
    cluster::EventLoop loop;
    BATON_LET(key, cluster::load_cluster_key(settings.front.cluster_key_file));
    BATON_LET(server, cluster::open_front(loop, settings.front, serves_api));
    BATON_LET(url, own_url(settings, server->port(), routers.empty() ? settings.etcd.endpoints : routers));
    BATON_LET(model, load_model(settings.model_file, settings.model));
    BATON_LET(metadata, model::read_metadata(settings.model_file));
    machine::return_free_memory();

    const cluster::Description self{
        .id = std::format("{}-{}", to_string(settings.role), random_id().substr(0, 8)),
        .role = settings.role,
        .url = url.to_string(),
        .pid = static_cast<std::uint32_t>(getpid()),
        .model_name = model_name(settings),
        .device = model::device_list(model.weights->devices()),
        .device_layers = model.weights->device_layers(),
        .fingerprint = model.fingerprint,
        .capacity = model.capacity,
        .has_open_api = serves_api && !server->is_loopback() && settings.front.api_key.empty()};
    BATON_LET(agent, Agent::create(agent_options(settings, self, url)));
    const Worker::Parts parts{loop,
                              key,
                              agent,
                              *model.runner,
                              model.weights->vocabulary_size(),
                              from_seconds(settings.model.stall_timeout_seconds),
                              recorder};
    BATON_LET(worker, Worker::start(parts, self));

    generation::LayOutImage lay_out;
    if (model.projector) lay_out = std::bind_front(&model::Projector::lay_out, model.projector.get());
    HeldContexts held(loop, agent, *worker, model.spare_bytes);
    ProxiedSteps steps(loop, *worker, held, ContextSeal(key, settings.front.api_key));
    std::optional<openai::Api> api;
    if (serves_api) {
        BATON_LET(served, openai::load_served_model(self.model_name, metadata, self.capacity.context_tokens,
                                                    &model.weights->model()));
        api.emplace(loop.io(), *server, *worker, openai::ImageSources{lay_out, settings.front.image_hosts}, &steps)
            .serve(served);
        api->report_to(recorder);
    }
    Services services(loop, key, *worker, held, recorder, std::move(metadata), lay_out);
    cluster::accept_links(*server, cluster::serve_path, std::bind_front(&Services::accept, &services));
    cluster::Description shown;
    const auto view = [&] {
        shown = worker->description();
        held.add_to(shown.load);
        return cluster::ClusterView{true, {&shown}, shown.state};
    };
    cluster::mount_status(*server, view);
    const monitoring::Sources sources{monitoring::Node::worker, recorder, view};
    const monitoring::MetricsRoutes metrics(loop, *server, settings.front, sources);
    if (serves_api) monitoring::mount_page(*server, sources);
    for (const http::Url& router : routers) services.join(router);
    std::optional<cluster::Registration> registration;
    if (uses_etcd) registration.emplace(loop, key, settings.etcd, self.id, self.url);

    spdlog::info("worker {} has {} loaded on {}, with {} tokens of KV cache at {} bytes each", self.id, self.model_name,
                 model.weights->placement(), self.capacity.kv_tokens, self.capacity.shape.token_bytes);
    cluster::announce(settings.front, *server);
    cluster::Drain drain(loop, *server, settings.front, [&] { return worker->is_idle() && held.is_empty(); });
    auto outcome = loop.run([&] {
        worker->drain();
        registration ? registration->withdraw([&] { drain.begin(); }) : drain.begin();
    });
    // Ending waits for the model's current step, which a hung device would never finish.
    alarm(seconds_to_end);
    return outcome;
}

}  // namespace baton::worker
