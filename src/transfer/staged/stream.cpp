#include "transfer/staged/stream.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/error.hpp"

namespace baton::transfer::staged {
namespace {

constexpr std::size_t slice_bytes = 256 << 10;

/// Up to this size a slice goes in its note, which saves the round trip that shows that a put has landed.
constexpr std::size_t short_slice_bytes = 4 << 10;

}  // namespace

bool Stream::can_send() const {
    return written_ - theirs_.bytes_read < ring_bytes && slices_sent_ - theirs_.slices_joined < max_slices_in_flight;
}

void Stream::begin_note(std::size_t length) {
    note_.clear();
    codec::append(note_, Note{written_, length, ours_.bytes_read, ours_.slices_joined});
    reported_ = ours_;
    ++counts_.sent;
}

Result<> Stream::send(Endpoint& endpoint, IoList& from) {
    while (!from.empty() && can_send()) {
        const std::size_t at = written_ % ring_bytes;
        const std::size_t room = ring_bytes - (written_ - theirs_.bytes_read);
        const std::size_t length = std::min({from.bytes(), slice_bytes, ring_bytes - at, room});
        begin_note(length);
        written_ += length;
        ++slices_sent_;
        // A note alone could overtake direct puts.
        if (length <= short_slice_bytes && !endpoint.has_unlanded_puts()) {
            note_.resize(sizeof(Note) + length);
            gather(std::span(note_).last(length), from);
            BATON_TRY(endpoint.tell(note_));
        } else {
            gather(staging_.subspan(at, length), from);
            BATON_TRY(endpoint.put(at, ring_bytes + at, length, note_));
        }
    }
    return {};
}

std::size_t Stream::receive(IoList& to, Stores stores) {
    const std::size_t at = ours_.bytes_read % ring_bytes;
    const std::size_t length = std::min({arrived_ - ours_.bytes_read, ring_bytes - at, slice_bytes});
    const std::size_t count = length == 0 ? 0 : scatter(to, {&incoming()[at], length}, stores);
    ours_.bytes_read += count;
    return count;
}

Result<> Stream::hear(std::string_view bytes) {
    const auto malformed = [] { return fail(Errc::protocol, "it sent a malformed note"); };
    ++counts_.heard;
    const auto note = codec::take<Note>(bytes);
    if (!note || note->bytes_read > written_ || note->slices_joined > slices_sent_) return malformed();
    theirs_ = {std::max(theirs_.bytes_read, note->bytes_read), std::max(theirs_.slices_joined, note->slices_joined)};
    if (note->length == 0) return {};

    const std::size_t at = note->start % ring_bytes;
    const std::uint64_t limit = ours_.bytes_read + ring_bytes;
    if (note->start < arrived_ || note->start > limit ||
        note->length > std::min(limit - note->start, ring_bytes - at) ||
        (!bytes.empty() && bytes.size() != note->length) || early_.size() == max_slices_in_flight) {
        return malformed();
    }
    std::ranges::copy(bytes, &incoming()[at]);
    early_[note->start] = note->length;
    while (const auto next = early_.extract(arrived_)) {
        arrived_ += next.mapped();
        ++ours_.slices_joined;
    }
    return {};
}

Result<> Stream::report(Endpoint& endpoint) {
    if (ours_.bytes_read - reported_.bytes_read < ring_bytes / 4 &&
        ours_.slices_joined - reported_.slices_joined < max_slices_in_flight / 4) {
        return {};
    }
    begin_note(0);
    return endpoint.tell(note_);
}

}  // namespace baton::transfer::staged
