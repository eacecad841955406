#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "cluster/cluster_key.hpp"
#include "cluster/event_loop.hpp"
#include "cluster/messages.hpp"
#include "http/server.hpp"
#include "http/url.hpp"

namespace baton::cluster {

/// A connection that has come in and has yet to prove the key.
using Caller = std::shared_ptr<http::Socket>;

/// Messages to and from another of Baton's processes, under TLS keyed by the cluster key. It counts as broken after
/// `silence_limit` without a byte. Destroying it, even from a handler, stops the handlers and sends what is queued.
/// I/O thread only.
class Link {
public:
    static constexpr std::chrono::seconds silence_limit{5};

    /// Never called from inside a Link's function.
    struct Handlers {
        std::function<void(Message)> on_message;
        std::function<void(Error)> on_broken;  ///< Errc::denied if the keys differ.
    };

    /// Dials an upgrade route.
    Link(EventLoop& loop, const ClusterKey& key, const http::Url& url, std::string_view path, Handlers handlers);
    /// Answers a call to one.
    Link(EventLoop& loop, const ClusterKey& key, const Caller& caller, Handlers handlers);

    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link();

    /// Queues a message. Those of one turn of the loop leave together, and only once the key is proved.
    void send(const Message& message);

private:
    class State;
    std::shared_ptr<State> state_;
};

/// Mounts an upgrade route for links.
void accept_links(http::Server& server, std::string_view path, std::function<void(const Caller&)> accept);

}  // namespace baton::cluster
