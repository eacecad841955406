#include "transfer/shm/ring.hpp"

#include <algorithm>

#include "transfer/loop/cores.hpp"

namespace baton::transfer::shm {
namespace {

/// Each slice is published as it is done, so that the two ends work at the same time.
constexpr std::size_t slice_bytes = 64 << 10;

}  // namespace

RingEnd::RingEnd(Ring& ring, Role role)
    : ring_(ring),
      role_(role),
      mine_(role == Role::writer ? ring.writer : ring.reader),
      theirs_(role == Role::writer ? ring.reader : ring.writer) {}

std::size_t RingEnd::movable() const {
    const std::uint64_t limit = role_ == Role::writer ? their_position_ + Ring::capacity : their_position_;
    return std::min<std::uint64_t>(limit - position_, Ring::capacity);
}

std::size_t RingEnd::move_slice(IoList& list, Stores stores) {
    const std::size_t at = position_ % Ring::capacity;
    const std::size_t wanted = std::min({list.bytes(), slice_bytes, Ring::capacity - at});
    if (movable() < wanted) their_position_ = theirs_.position.load(std::memory_order_acquire);
    const std::size_t count = std::min(wanted, movable());
    if (count == 0) return 0;
    if (count == slice_bytes) avoid_sharing_a_core();
    if (role_ == Role::writer) {
        choice_.fill(count, [&](Stores chosen) { gather({ring_.bytes + at, count}, list, chosen); }, Clock::now);
    } else {
        scatter(list, {ring_.bytes + at, count}, stores);
    }
    // This store and the loads of `asleep` are sequentially consistent, so that a sleeper sees the one or is seen.
    mine_.position.store(position_ += count);
    return count;
}

void RingEnd::avoid_sharing_a_core() {
    if (theirs_.core.load(std::memory_order_relaxed) == current_core()) step_aside();
    mine_.core.store(current_core(), std::memory_order_relaxed);
}

bool RingEnd::take_bell_request() { return theirs_.asleep.load() != 0 && theirs_.asleep.exchange(0) != 0; }

bool RingEnd::prepare_to_sleep() {
    mine_.asleep.store(1);
    their_position_ = theirs_.position.load();
    return movable() == 0;
}

}  // namespace baton::transfer::shm
