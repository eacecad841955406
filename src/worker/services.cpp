#include "worker/services.hpp"

#include <spdlog/spdlog.h>

#include "base/overloaded.hpp"
#include "model/projector.hpp"

namespace baton::worker {
namespace {

constexpr std::chrono::milliseconds rejoin_delay{250};

}  // namespace

Services::Services(cluster::EventLoop& loop, const cluster::ClusterKey& key, Worker& worker, HeldContexts& held,
                   generation::Observer& observer, std::string model_metadata, generation::LayOutImage lay_out_image)
    : loop_(loop),
      key_(key),
      worker_(worker),
      held_(held),
      observer_(observer),
      model_metadata_(std::move(model_metadata)),
      lay_out_image_(std::move(lay_out_image)) {
    worker.report_to([this](const cluster::Message& message) {
        std::holds_alternative<cluster::Standing>(message) ? tell_standing() : tell_routers(message);
    });
}

void Services::tell_routers(const cluster::Message& message) {
    for (Client& client : clients_) {
        if (client.is_router) client.link->send(message);
    }
}

void Services::tell_standing() {
    const auto routers = static_cast<std::uint32_t>(std::ranges::count_if(clients_, &Client::is_router));
    tell_routers(cluster::Standing{worker_.description().state, routers});
}

void Services::accept(const cluster::Caller& caller) {
    const auto client = clients_.emplace(clients_.end());
    client->link.emplace(loop_, key_, caller, handlers_for(client));
    client->link->send(worker_.description());
}

void Services::join(const http::Url& router) { dial(joined_.emplace_back(router, cluster::Alarm(loop_))); }

void Services::dial(Joined& router) {
    const auto client = clients_.emplace(clients_.end());
    client->joined = &router;
    client->link.emplace(loop_, key_, router.url, cluster::join_path, handlers_for(client));
    client->link->send(worker_.description());
}

cluster::Link::Handlers Services::handlers_for(Clients::iterator client) {
    return {[this, client](cluster::Message message) { on_message(*client, std::move(message)); },
            [this, client](const Error& error) {
                Joined* const joined = client->joined;
                const bool was_router = client->is_router;
                clients_.erase(client);
                if (was_router) tell_standing();
                if (joined != nullptr) return on_router_lost(*joined, error);
                // It will call again and again.
                if (error.code == Errc::incompatible && std::exchange(refusal_, error.message) != error.message) {
                    spdlog::warn("refused a caller: {}", error.message);
                }
            }};
}

void Services::on_message(Client& client, cluster::Message message) {
    const auto replies_to = [&client](std::uint64_t id) {
        return [&client, id](generation::Event event) {
            if (generation::is_last(event)) {
                client.answers.erase(id);
                client.prefills.erase(id);
            }
            client.link->send(cluster::Reply{id, std::move(event)});
        };
    };
    std::visit(Overloaded{
                   [&](cluster::Generate& generate) {
                       const auto answer = [&](generation::Request request, generation::Sink sink) {
                           return worker_.generate(std::move(request), std::move(generate.prefill), std::move(sink));
                       };
                       client.answers[generate.id] = observer_.observe(Clock::now(), std::move(generate.request),
                                                                       replies_to(generate.id), answer);
                   },
                   [&](cluster::Prefill& prefill) {
                       const std::uint64_t id = prefill.id;
                       const auto send_offer = [&client, id](cluster::Offer offer) {
                           offer.id = id;
                           client.link->send(offer);
                       };
                       auto held = held_.offer(prefill, send_offer, replies_to(id));
                       client.prefills[id] =
                           held ? std::move(*held) : worker_.prefill(std::move(prefill), send_offer, replies_to(id));
                   },
                   [&](cluster::Claim& claim) {
                       auto granted = held_.claim(claim.context);
                       client.link->send(cluster::Claimed{claim.id, granted.has_value()});
                       if (granted) client.claims[claim.id] = std::move(*granted);
                   },
                   [&](cluster::Release& release) {
                       const auto found = client.prefills.find(release.id);
                       if (found != client.prefills.end()) found->second.release(release.range);
                   },
                   [&](cluster::Cancel& cancel) {
                       client.answers.erase(cancel.id);
                       client.prefills.erase(cancel.id);
                       client.claims.erase(cancel.id);
                   },
                   [&](cluster::StopChoice& stop) {
                       const auto found = client.answers.find(stop.id);
                       if (found != client.answers.end()) found->second.stop_choice(stop.choice);
                   },
                   [&](cluster::Wipe&) { worker_.wipe(); },
                   [&](cluster::AskModelMetadata&) { client.link->send(cluster::ModelMetadata{model_metadata_}); },
                   [&](cluster::AskImageLayout& ask) { lay_out(client, ask); },
                   [&](cluster::Verdict& verdict) { on_verdict(client, verdict); },
                   [](auto&) {},
               },
               message);
}

void Services::lay_out(Client& client, const cluster::AskImageLayout& ask) {
    laying_out_.remove_if([](const auto& task) { return task.wait_for(Duration()) == std::future_status::ready; });
    laying_out_.push_back(std::async(std::launch::async, [this, &client, ask, alive = std::weak_ptr(client.alive)] {
        const auto layout = lay_out_image_ ? lay_out_image_(ask.size) : std::unexpected(model::no_projector());
        auto reply = layout ? cluster::LaidOut{ask.id, *layout} : cluster::LaidOut{ask.id, layout.error()};
        loop_.post(alive, [&client, reply = std::move(reply)] { client.link->send(reply); });
    }));
}

void Services::on_verdict(Client& client, const cluster::Verdict& verdict) {
    if (verdict.refusal && client.joined != nullptr) {
        loop_.stop(fail(verdict.refusal->code, "the router at {} refused this worker: {}",
                        client.joined->url.to_string(), verdict.refusal->message));
        return;
    }
    // A router that dials a worker which is not for it says so in its own log, and harms nobody.
    if (verdict.refusal) return;
    client.is_router = true;
    client.link->send(worker_.description().load);
    tell_standing();
    if (client.joined == nullptr) return spdlog::info("a router has taken this worker on");
    spdlog::info("joined the router at {}", client.joined->url.to_string());
    client.joined->warned = false;
}

void Services::on_router_lost(Joined& router, const Error& error) {
    const std::string url = router.url.to_string();
    if (error.code == Errc::denied) {
        loop_.stop(fail(error.code, "cannot join the router at {}: {}. Copy its key file to {}", url, error.message,
                        key_.file.string()));
    } else if (error.code == Errc::incompatible) {
        loop_.stop(fail(error.code, "cannot join the router at {}: {}", url, error.message));
    } else {
        if (!std::exchange(router.warned, true)) {
            spdlog::warn("no link to the router at {}: {}; trying again", url, error.message);
        }
        router.again.set(rejoin_delay, [this, &router] { dial(router); });
    }
}

}  // namespace baton::worker
