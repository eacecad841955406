#include "measure/transfer/conversation.hpp"

#include "base/text.hpp"
#include "measure/transfer/message_loops.hpp"

namespace baton::perf {

Result<> Conversation::connect(std::string_view metadata) {
    BATON_LET(peer, agent_.connect(metadata));
    peer_ = std::move(peer);
    return reach_peer();
}

Result<> Conversation::reach_peer() {
    Transfer flush = peer_->flush({.timeout = patience});
    Result<> reached = flush.wait();
    link_ = flush.telemetry();
    return reached;
}

Result<> Conversation::end(Result<> outcome) {
    if (!peer_) return outcome;
    if (!outcome) std::ignore = send({outcome.error().message, {}});
    std::ignore = peer_->flush({.timeout = std::chrono::seconds(1)}).wait();
    return outcome;
}

std::unexpected<Error> Conversation::out_of_step() {
    return fail(Errc::protocol,
                "the peer sent something unexpected; run the same version of `baton perf` on both sides");
}

Result<> Conversation::send(const Message& message) { return peer_->notify(codec::encode(message)); }

Result<std::string> Conversation::receive() {
    const auto keep = [this](const Notification& notification) { unread_.emplace_back(notification.message); };
    while (unread_.empty()) {
        BATON_TRY(agent_.receive(keep, std::chrono::seconds(1)));
        if (unread_.empty() && peer_) BATON_TRY(reach_peer());
    }
    auto message = codec::decode<Message>(unread_.front());
    unread_.pop_front();
    if (!message) return out_of_step();
    if (message->complaint) return fail(Errc::unavailable, "the peer failed: {}", printable(*message->complaint));
    return std::move(message->body);
}

}  // namespace baton::perf
