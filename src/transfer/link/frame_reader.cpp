#include "transfer/link/frame_reader.hpp"

#include "base/error.hpp"

namespace baton::transfer {
namespace {

/// Enough for many small frames at once. What it catches of a large payload is copied twice.
constexpr std::size_t read_bytes = 16 << 10;

}  // namespace

void FrameReader::expect_payload(IoList& memory) {
    std::swap(payload_, memory);
    stores_ = stores_for(payload_.bytes());
}

void FrameReader::abandon_payload() {
    to_skip_ += payload_.bytes();
    payload_.clear();
}

Result<std::size_t> FrameReader::receive(Channel& channel) {
    if (to_skip_ > 0) {
        if (buffer_.empty()) BATON_TRY(fill(channel, 4 * read_bytes));
        const std::size_t count = std::min(to_skip_, buffer_.size());
        buffer_.drop(count);
        to_skip_ -= count;
        return count;
    }
    if (!payload_.empty()) {
        if (buffer_.empty()) return channel.receive(payload_, stores_);
        const std::size_t count = scatter(payload_, buffer_.view(), stores_);
        buffer_.drop(count);
        return count;
    }
    wire::Header header;
    header.body_bytes = 0;
    if (buffer_.size() >= sizeof header) std::memcpy(&header, buffer_.data(), sizeof header);
    if (header.body_bytes > wire::max_body_bytes) {
        return fail(Errc::protocol, "it sent a frame of {} bytes", header.body_bytes);
    }
    return fill(channel, std::max(read_bytes, sizeof header + header.body_bytes - buffer_.size()));
}

Result<std::size_t> FrameReader::fill(Channel& channel, std::size_t count) {
    auto received = channel.receive(room_.reset(buffer_.reserve(count), count), Stores::cached);
    if (received) buffer_.commit(*received);
    return received;
}

void FrameReader::clear() {
    buffer_.clear();
    payload_.clear();
    to_skip_ = 0;
}

}  // namespace baton::transfer
