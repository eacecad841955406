#pragma once

#include <optional>

#include "transfer/channel.hpp"
#include "transfer/memory/byte_queue.hpp"
#include "transfer/wire.hpp"

namespace baton::transfer {

/// Cuts what a connection receives into frames, and steers the payloads between them to where they belong.
/// Frames are parsed from a private copy, so a peer that shares our memory cannot change one after it was checked.
class FrameReader {
public:
    /// The next frame, if all of it is here.
    std::optional<wire::Frame> next() {
        wire::Header header;
        if (buffer_.size() < sizeof header) return std::nullopt;
        std::memcpy(&header, buffer_.data(), sizeof header);
        if (buffer_.size() - sizeof header < header.body_bytes) return std::nullopt;
        const wire::Frame frame{header.kind, {buffer_.data() + sizeof header, header.body_bytes}};
        buffer_.drop(sizeof header + header.body_bytes);
        return frame;
    }

    /// The next bytes go to this memory, and the list is taken.
    void expect_payload(IoList& memory);
    /// The next bytes go nowhere.
    void skip_payload(std::size_t bytes) { to_skip_ = bytes; }
    /// Lets go of the memory, and skips the rest.
    void abandon_payload();
    [[nodiscard]] bool in_payload() const { return !payload_.empty() || to_skip_ > 0; }

    /// Takes in more of the current payload, or else of the frames, and returns how many bytes.
    Result<std::size_t> receive(Channel& channel);

    void clear();

private:
    Result<std::size_t> fill(Channel& channel, std::size_t count);

    ByteQueue buffer_;
    IoList room_;
    IoList payload_;
    Stores stores_ = Stores::cached;
    std::size_t to_skip_ = 0;
};

}  // namespace baton::transfer
