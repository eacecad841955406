#pragma once

#include <future>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>

#include "cluster/link.hpp"
#include "generation/observer.hpp"
#include "worker/held_contexts.hpp"

namespace baton::worker {

/// A worker's end of its links: to the routers that it joins, and from routers and decode workers that dial it. When a
/// link breaks, all that was asked on it stops. I/O thread only.
class Services {
public:
    /// `lay_out_image` is empty if there is no projector.
    Services(cluster::EventLoop& loop, const cluster::ClusterKey& key, Worker& worker, HeldContexts& held,
             generation::Observer& observer, std::string model_metadata, generation::LayOutImage lay_out_image);

    void accept(const cluster::Caller& caller);

    /// Serves the router, and dials it again whenever the link breaks. If the router refuses, the loop is stopped.
    void join(const http::Url& router);

private:
    /// A router that this worker dials.
    struct Joined {
        http::Url url;
        cluster::Alarm again;
        bool warned = false;
    };
    struct Client {
        std::optional<cluster::Link> link;
        Joined* joined = nullptr;
        bool is_router = false;  ///< Whether it has admitted this worker.
        std::unordered_map<std::uint64_t, generation::Ticket> answers;
        std::unordered_map<std::uint64_t, Worker::Prefilling> prefills;
        std::unordered_map<std::uint64_t, generation::Ticket> claims;
        std::shared_ptr<void> alive = std::make_shared<char>();
    };
    using Clients = std::list<Client>;

    cluster::Link::Handlers handlers_for(Clients::iterator client);
    void on_message(Client& client, cluster::Message message);
    void lay_out(Client& client, const cluster::AskImageLayout& ask);
    void dial(Joined& router);
    void on_verdict(Client& client, const cluster::Verdict& verdict);
    void on_router_lost(Joined& router, const Error& error);
    void tell_routers(const cluster::Message& message);
    void tell_standing();

    cluster::EventLoop& loop_;
    const cluster::ClusterKey& key_;
    Worker& worker_;
    HeldContexts& held_;
    generation::Observer& observer_;
    std::string model_metadata_;
    generation::LayOutImage lay_out_image_;
    std::list<std::future<void>> laying_out_;  ///< A router asks for only a few at once.
    std::list<Joined> joined_;
    Clients clients_;
    std::string refusal_;  ///< The last that was logged.
};

}  // namespace baton::worker
