// Puts a router's process together.

#include <spdlog/spdlog.h>

#include <atomic>
#include <future>

#include "cluster/discovery/source.hpp"
#include "cluster/drain.hpp"
#include "monitoring/routes.hpp"
#include "openai/api.hpp"
#include "router/router.hpp"
#include "router/settings.hpp"

namespace baton::router {
namespace {

constexpr std::chrono::seconds layout_timeout{30};

/// Gives the API the workers' model. Its tokenizer and chat template load off the I/O thread.
class ModelLoader {
public:
    ModelLoader(cluster::EventLoop& loop, openai::Api& api) : loop_(loop), api_(api) {}

    [[nodiscard]] bool loaded() const { return served_ != nullptr; }

    void load(const Members::Model& model) {
        const bool same_tokenizer = model.metadata == wanted_.metadata;
        wanted_ = model;
        if (same_tokenizer) {
            if (served_) serve(*served_);
            return;
        }
        api_.serve(served_ = nullptr);
        loading_ = std::async(std::launch::async, [this, model] {
            loop_.post([this, model, loaded = openai::load_served_model(model.name, model.metadata, 0)] {
                if (!loaded) {
                    loop_.stop(std::unexpected(loaded.error()));
                } else if (model.metadata == wanted_.metadata) {
                    serve(**loaded);
                }
            });
        });
    }

private:
    void serve(openai::ServedModel model) {
        model.name = wanted_.name;
        model.context_limit = wanted_.context_tokens;
        api_.serve(served_ = std::make_shared<const openai::ServedModel>(std::move(model)));
        spdlog::info("serving {} with a context of {} tokens", served_->name, served_->context_limit);
    }

    cluster::EventLoop& loop_;
    openai::Api& api_;
    Members::Model wanted_;
    std::shared_ptr<const openai::ServedModel> served_;
    std::future<void> loading_;
};

/// Waits, off the I/O thread, for a worker's answer.
Result<generation::ImageLayout> lay_out_image(cluster::EventLoop& loop, Members& members,
                                              const std::atomic<bool>& stopped, generation::ImageSize size) {
    std::promise<Result<generation::ImageLayout>> promise;
    auto layout = promise.get_future();
    loop.post([&members, size, promise = std::move(promise)]() mutable {
        members.lay_out_image(
            size, [promise = std::move(promise)](auto outcome) mutable { promise.set_value(std::move(outcome)); });
    });
    for (const Time deadline = Clock::now() + layout_timeout; !stopped && Clock::now() < deadline;) {
        if (layout.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) return layout.get();
    }
    return fail(Errc::unavailable, "no worker said how many tokens the image takes");
}

}  // namespace

Result<> run(const Settings& settings) {
    monitoring::Recorder recorder;
    cluster::EventLoop loop;
    BATON_LET(key, cluster::load_cluster_key(settings.front.cluster_key_file));
    BATON_LET(server, cluster::open_front(loop, settings.front, true));

    std::optional<ModelLoader> loader;
    Router router(loop, key, {settings.routing, settings.local_prefill, settings.overrides},
                  from_seconds(settings.worker_wait_seconds),
                  [&](const Members::Model& model) { loader->load(model); });
    Members& members = router.members();
    std::atomic<bool> stopped = false;
    const auto lay_out = [&](generation::ImageSize size) { return lay_out_image(loop, members, stopped, size); };
    openai::Api api(loop.io(), *server, router, {lay_out, settings.front.image_hosts});
    api.report_to(recorder);
    loader.emplace(loop, api);

    cluster::accept_links(*server, cluster::join_path, std::bind_front(&Members::accept, &members));
    const auto found =
        cluster::follow_all(loop, key, settings.discovery, std::bind_front(&Members::is_in_service, &members),
                            std::bind_front(&Members::keep_linked, &members));
    auto state = cluster::State::serving;
    const auto view = [&] {
        return cluster::ClusterView{loader->loaded() && members.can_decode(), members.workers(), state};
    };
    cluster::mount_status(*server, view);
    const monitoring::Sources sources{monitoring::Node::router, recorder, view};
    const monitoring::MetricsRoutes metrics(loop, *server, settings.front, sources);
    monitoring::mount_page(*server, sources);
    cluster::announce(settings.front, *server);
    cluster::Drain drain(loop, *server, settings.front);
    auto outcome = loop.run([&] {
        state = cluster::State::draining;
        drain.begin();
    });
    stopped = true;
    return outcome;
}

}  // namespace baton::router
