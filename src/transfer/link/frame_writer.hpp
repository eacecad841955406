#pragma once

#include <cstring>
#include <string_view>

#include "transfer/channel.hpp"
#include "transfer/memory/byte_queue.hpp"
#include "transfer/wire.hpp"

namespace baton::transfer {

/// What a connection has yet to send: frames, and at most one payload that is still in a caller's memory.
class FrameWriter {
public:
    template <class Body>
    void add(const Body& body, std::string_view tail = {}, std::string_view more = {}) {
        static_assert(std::has_unique_object_representations_v<Body>);
        const std::size_t size = sizeof body + tail.size() + more.size();
        const wire::Header header{Body::kind, static_cast<std::uint32_t>(size)};
        messages_at_ = none;
        char* out = queued_.extend(sizeof header + size);
        std::memcpy(out, &header, sizeof header);
        std::memcpy(out + sizeof header, &body, sizeof body);
        std::ranges::copy(more, std::ranges::copy(tail, out + sizeof header + sizeof body).out);
    }

    /// Adds a message, to the last frame if that is of messages too, so that the peer takes a burst in one piece.
    void add_message(wire::Epoch epoch, std::string_view message) {
        if (messages_at_ == none || epoch != messages_epoch_ ||
            queued_.size() - messages_at_ + message.size() > message_frame_bytes) [[unlikely]] {
            open_messages(epoch);
        }
        queued_.append_record(static_cast<std::uint32_t>(message.size()), message);
        const auto body_bytes = static_cast<std::uint32_t>(queued_.size() - messages_at_ - sizeof(wire::Header));
        std::memcpy(queued_.data() + messages_at_ + offsetof(wire::Header, body_bytes), &body_bytes, sizeof body_bytes);
    }

    /// Whether another segment may be added now.
    [[nodiscard]] bool has_room() const { return sending_.empty() && queued_.size() < batch_bytes; }

    /// Puts the bytes right after the last frame. Needs has_room() before that frame was added.
    void add_payload(IoList& payload);

    /// Whether a caller's memory is still to be read.
    [[nodiscard]] bool holds_payload() const { return payload_bytes_ > 0 && !sending_.empty(); }

    /// Lets go of that memory. The peer expects the bytes, so zeros take their place.
    void abandon_payload();

    /// Says whether anything moved.
    bool send(Channel& channel);

    [[nodiscard]] bool empty() const { return sending_.empty() && queued_.empty(); }
    [[nodiscard]] std::size_t queued_bytes() const { return queued_.size(); }
    void clear();

private:
    static constexpr std::size_t batch_bytes = 64 << 10;
    static constexpr std::size_t message_frame_bytes = 8 << 10;
    static constexpr std::size_t none = SIZE_MAX;

    void open_messages(wire::Epoch epoch);
    void start_sending();

    ByteQueue queued_;
    std::size_t messages_at_ = none;  ///< Where the last frame starts, if it is of messages.
    wire::Epoch messages_epoch_ = 0;
    ByteQueue frozen_;  ///< The frames at the front of `sending_`, which must not move.
    IoList sending_;
    std::size_t payload_bytes_ = 0;
};

}  // namespace baton::transfer
