// put_lat, put_bw, notify_lat and notify_bw.

#include "measure/transfer/message_loops.hpp"
#include "measure/transfer/ports.hpp"
#include "measure/transfer/tests.hpp"

namespace baton::perf {
namespace {

/// Repeats `call` for as long as the queue is full.
bool send_again(Agent& agent, auto call) {
    bool sent = false;
    spin_until([&] {
        agent.progress();
        const Result<> result = call();
        sent = result.has_value();
        return sent || result.error().code != Errc::would_block;
    });
    return sent;
}

struct PutWire {
    bool put(std::uint64_t offset, std::string_view bytes) {
        return peer.put_short(mailbox, offset, std::as_bytes(std::span(bytes))) || put_again(offset, bytes);
    }
    [[gnu::noinline]] bool put_again(std::uint64_t offset, std::string_view bytes) {
        return send_again(agent, [&] { return peer.put_short(mailbox, offset, std::as_bytes(std::span(bytes))); });
    }
    void fence() {}
    void progress() {
        if (!stores_directly) agent.progress();
    }

    Agent& agent;
    Peer& peer;
    RegionId mailbox;
    bool stores_directly;
};

struct NotifyWire {
    bool send(std::string_view bytes) {
        return peer.notify(bytes) || send_again(agent, [&] { return peer.notify(bytes); });
    }
    void listen(auto& port) {
        handler = [&port](const Notification& notification) { port(notification.message); };
    }
    void progress() { std::ignore = agent.receive(handler); }

    Agent& agent;
    Peer& peer;
    std::function<void(const Notification&)> handler;
};

/// Sets up this side's port, and calls `use` with it.
template <class Use>
Result<> with_port(Conversation& conversation, const Plan& plan, std::size_t size, Use use) {
    Agent& agent = conversation.agent();
    Peer& peer = conversation.peer();
    if (!plan.uses_puts()) {
        NotifyWire wire{agent, peer};
        MessagePort port(wire, size);
        return use(port);
    }
    BATON_LET(mailbox, agent.allocate(Mailbox::size(size), Access::put_short));
    BATON_TRY(conversation.say(mailbox.id()));
    BATON_LET(peer_mailbox, conversation.hear<RegionId>());
    // Puts become direct stores after a first one and a flush.
    BATON_TRY(peer.put_short(peer_mailbox, Mailbox::first_slot, std::array<std::byte, 1>{}));
    BATON_TRY(peer.flush().wait());
    PutWire wire{agent, peer, peer_mailbox, conversation.link().transport == "shm"};
    PutPort port(wire, mailbox.bytes(), size);
    return use(port);
}

struct Ready {};

}  // namespace

Result<> drive_messages(Conversation& conversation, const Plan& plan, const Reporter& report) {
    for (const std::uint64_t size : plan.sizes) {
        // The follower says nothing until it is asked, or its words could be taken for the last test's messages.
        BATON_TRY(conversation.say(Ready{}));
        const auto run = [&](auto& port) -> Result<> {
            BATON_TRY(conversation.hear<Ready>());
            BATON_LET(timings, time_messages(port, plan));
            const Telemetry& link = conversation.link();
            report({std::string(link.transport), std::string(link.path), {}, size, 1, std::move(timings)});
            return {};
        };
        BATON_TRY(with_port(conversation, plan, size, run));
    }
    return {};
}

Result<> follow_messages(Conversation& conversation, const Plan& plan) {
    for (const std::uint64_t size : plan.sizes) {
        BATON_TRY(conversation.hear<Ready>());
        const auto run = [&](auto& port) -> Result<> {
            BATON_TRY(conversation.say(Ready{}));
            return echo(port);
        };
        BATON_TRY(with_port(conversation, plan, size, run));
    }
    return {};
}

}  // namespace baton::perf
