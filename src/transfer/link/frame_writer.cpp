#include "transfer/link/frame_writer.hpp"

#include <array>

namespace baton::transfer {
namespace {

/// Up to this size a payload is copied in among the frames, so that many small transfers go out together.
constexpr std::size_t small_payload_bytes = 8 << 10;

/// Not const, so that it takes no room in the program's file.
std::array<char, wire::max_segment_bytes> zeros;

}  // namespace

void FrameWriter::open_messages(wire::Epoch epoch) {
    const std::size_t start = queued_.size();
    add(wire::Notify{epoch});
    messages_at_ = start;
    messages_epoch_ = epoch;
}

void FrameWriter::start_sending() {
    messages_at_ = none;
    frozen_.swap(queued_);
    queued_.clear();
    sending_.reset(frozen_.data(), frozen_.size());
    payload_bytes_ = 0;
}

void FrameWriter::add_payload(IoList& payload) {
    const std::size_t bytes = payload.bytes();
    if (bytes <= small_payload_bytes) {
        gather({queued_.extend(bytes), bytes}, payload);
        return;
    }
    start_sending();
    for (const iovec& piece : payload.pieces()) sending_.add(piece.iov_base, piece.iov_len);
    payload_bytes_ = bytes;
}

void FrameWriter::abandon_payload() {
    const std::size_t unsent = std::min(std::exchange(payload_bytes_, 0), sending_.bytes());
    sending_.truncate(unsent);
    sending_.add(zeros.data(), unsent);
}

bool FrameWriter::send(Channel& channel) {
    if (sending_.empty() && !queued_.empty()) start_sending();
    return channel.send(sending_);
}

void FrameWriter::clear() {
    messages_at_ = none;
    queued_.clear();
    sending_.clear();
}

}  // namespace baton::transfer
