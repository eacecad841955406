#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>

#include "transfer/connect/greeting.hpp"
#include "transfer/connect/metadata.hpp"

namespace baton::transfer {

/// How an agent connects, and lets others connect.
struct ConnectSettings {
    std::string name;
    std::vector<const Transport*> transports;  ///< Fastest first.
    Encryption encryption = Encryption::between_hosts;
    bool cuda = true;
    bool on_loopback = false;
};

struct Connection {
    const Transport* transport = nullptr;
    std::unique_ptr<Channel> channel;
    wire::Epoch epoch = 0;
};

/// Makes connections to one peer. A transport is tried only when all faster ones have failed; its addresses are tried
/// side by side, a little apart, so that a dead one costs no timeout. Under the agent's lock.
class Dialer final : public Task {
public:
    using Done = std::function<void(Result<Connection>)>;

    Dialer(Loop& loop, const ConnectSettings& settings, Done done);

    /// `done` is called once, from a later step or timer.
    void start(const Metadata& peer);
    void stop();
    [[nodiscard]] bool running() const { return running_; }

    bool step() override;

private:
    struct Target {
        const Transport* transport;
        std::string address;
    };
    struct Attempt {
        Target target;
        std::unique_ptr<Greeting> greeting;
        bool greeted = false;
    };

    void dial_next();
    /// True once it has a connection.
    Result<bool> advance(std::list<Attempt>::iterator attempt, Connection& connection);
    void note_failure(const Target& target, const Error& error);
    void finish(Result<Connection> result);

    Loop& loop_;
    const ConnectSettings& settings_;
    Done done_;
    std::uint64_t link_;
    bool running_ = false;
    psk_tls::Credential credential_;
    std::deque<Target> untried_;
    std::list<Attempt> attempts_;
    Error failures_;
    Timer next_attempt_;
    Timer deadline_;
};

}  // namespace baton::transfer
