#include "cluster/front.hpp"

#include <spdlog/spdlog.h>

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <cstdio>

#include "http/error_response.hpp"
#include "http/url.hpp"

namespace baton::cluster {
namespace {

namespace json = boost::json;

json::object describe(const Description& worker) {
    return {{"id", worker.id},
            {"role", to_string(worker.role)},
            {"state", to_string(worker.state)},
            {"url", worker.url},
            {"pid", worker.pid},
            {"device", worker.device},
            {"device_layers", worker.device_layers},
            {"active_requests", worker.load.active_requests},
            {"waiting_requests", worker.load.waiting_requests},
            {"kv_tokens", worker.capacity.kv_tokens},
            {"kv_tokens_in_use", worker.load.kv_tokens_in_use},
            {"kv_tokens_cached", worker.load.kv_tokens_cached}};
}

http::Response ok(const json::object& body) { return {.body = json::serialize(body)}; }

Result<> check_health(const ClusterView& view) {
    if (view.state == State::draining) return fail(Errc::unavailable, "the server is shutting down");
    if (view.state == State::stuck) return fail(Errc::unavailable, "the engine is stuck in a step");
    if (!view.is_ready) return fail(Errc::unavailable, "no worker can answer now");
    return {};
}

}  // namespace

Result<std::unique_ptr<http::Server>> open_front(EventLoop& loop, const FrontSettings& settings, bool serves_api) {
    if (!settings.log_level.empty()) spdlog::set_level(spdlog::level::from_str(settings.log_level));
    http::ServerOptions options{.host = settings.host, .port = settings.port};
    if (!settings.api_key.empty()) options.api_key = settings.api_key;
    BATON_LET(server, http::Server::bind(loop.io(), options));
    if (serves_api && !server->is_loopback() && !options.api_key && !settings.no_api_key) {
        return fail(Errc::invalid_argument,
                    "on {} anyone who can reach this machine could use the model. Give --api-key (or set "
                    "BATON_API_KEY), or allow that with --no-api-key",
                    settings.host);
    }
    return std::move(server);
}

void mount_status(http::Server& server, const std::function<ClusterView()>& view) {
    const auto health = [view](const http::Request&, http::Reply reply) {
        const Result<> healthy = check_health(view());
        reply.send(healthy ? ok({{"status", "ok"}}) : http::error_response(healthy.error()));
    };
    server.route("GET", "/health", health, http::Access::open);
    const auto live = [](const http::Request&, http::Reply reply) { reply.send(ok({{"status", "ok"}})); };
    server.route("GET", "/health/live", live, http::Access::open);
    server.route("GET", "/version",
                 [](const http::Request&, http::Reply reply) { reply.send(ok({{"version", BATON_VERSION}})); });
    server.route("GET", "/cluster_info", [view](const http::Request&, http::Reply reply) {
        const ClusterView cluster = view();
        json::array workers;
        for (const Description* worker : cluster.workers) workers.push_back(describe(*worker));
        reply.send(ok({{"is_ready", check_health(cluster).has_value()}, {"workers", std::move(workers)}}));
    });
}

void announce(const FrontSettings& settings, const http::Server& server) {
    std::printf("listening on %s\n", http::Url{settings.host, server.port()}.to_string().c_str());
    std::fflush(stdout);
}

}  // namespace baton::cluster
