#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/codec.hpp"
#include "base/error.hpp"
#include "baton/agent.hpp"

namespace baton::perf {

/// The two sides of a test, which steer each other with notifications. Both know what is said next. One thread.
class Conversation {
public:
    explicit Conversation(Agent agent) : agent_(std::move(agent)) {}

    /// Returns once the peer has been reached.
    Result<> connect(std::string_view metadata);

    Agent& agent() { return agent_; }
    Peer& peer() { return *peer_; }
    /// How the peer was reached.
    [[nodiscard]] const Telemetry& link() const { return link_; }

    template <class T>
    Result<> say(const T& value) {
        return send({std::nullopt, codec::encode(value)});
    }

    /// Gets what has been said to the peer, if it is still there. A failure makes its next hear() fail.
    Result<> end(Result<> outcome);

    /// Waits for as long as the peer can be reached, and before connect() without end.
    template <class T>
    Result<T> hear() {
        BATON_LET(body, receive());
        if (auto value = codec::decode<T>(body)) return std::move(*value);
        return out_of_step();
    }

private:
    struct Message {
        std::optional<std::string> complaint;
        std::string body;
    };

    static std::unexpected<Error> out_of_step();
    Result<> send(const Message& message);
    Result<std::string> receive();
    Result<> reach_peer();

    Agent agent_;
    std::optional<Peer> peer_;
    Telemetry link_;
    std::deque<std::string> unread_;
};

}  // namespace baton::perf
