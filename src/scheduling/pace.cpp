#include "scheduling/pace.hpp"

#include <algorithm>

namespace baton::scheduling {
namespace {

/// Steps run a little longer than predicted as often as shorter.
constexpr double budget_margin = 0.85;

/// A model too slow for the budget may still take this many lone steps' time, or it could never batch.
constexpr double lone_steps_allowed = 3;

/// A prompt is due after this many times its own reading time.
constexpr double patience = 4;

}  // namespace

Range Pace::next_chunk(Range unread) const {
    const std::uint32_t tail = Speed::large_step_tokens;
    const std::uint32_t wanted = unread.size() < 2 * tail ? unread.size() : unread.size() - tail;
    return {unread.begin, unread.begin + std::min(wanted, chunk_tokens)};
}

bool Pace::allows(const Work& work) const {
    const double lone_step = speed.of(Work::decoding(1, 0));
    return gap_budget_seconds <= 0 ||
           speed.of(work) <= std::max(budget_margin * gap_budget_seconds, lone_steps_allowed * lone_step);
}

Range Pace::trim(Range chunk, const Work& beside) const {
    // Not by halving: a large step can be quicker than a slightly smaller one.
    while (chunk.size() > 0 && !allows(beside + Work::reading(chunk))) --chunk.end;
    return chunk;
}

Time Pace::due(Time arrival, Range unread) const {
    return arrival + from_seconds(patience * speed.to_read(unread, chunk_tokens));
}

}  // namespace baton::scheduling
