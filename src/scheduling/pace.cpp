#include "scheduling/pace.hpp"

#include <algorithm>

namespace baton::scheduling {
namespace {

/// Steps run a little longer than predicted as often as shorter.
constexpr double budget_margin = 0.85;

/// Where one token alone nearly fills the budget, a step may still take this many times as long, or nothing could ever
/// share one: the first for a slow model, the second for a long context.
constexpr double lone_steps_allowed = 3;
constexpr double deep_steps_allowed = 1.5;

/// A request this late starts to widen the budget, by as much again for each such stretch, so that long answers cannot
/// keep it out for minutes.
constexpr std::chrono::seconds lateness_borne{15};

/// A prompt is due after this many times its own reading time.
constexpr double patience = 4;

}  // namespace

Range Pace::next_chunk(Range unread) const {
    const std::uint32_t tail = std::min(last_chunk_tokens, chunk_tokens);
    if (unread.size() <= tail) return unread;
    return {unread.begin, unread.begin + (unread.size() - tail - 1) % chunk_tokens + 1};
}

bool Pace::allows(const Work& work, Duration overdue) const {
    const double limit =
        std::max({budget_margin * gap_budget_seconds, lone_steps_allowed * speed.of(Work::decoding(1, 0)),
                  deep_steps_allowed * speed.of(Work::decoding(1, work.deepest))});
    return gap_budget_seconds <= 0 ||
           speed.of(work) <= limit * std::max(1.0, seconds(overdue) / seconds(lateness_borne));
}

Range Pace::trim(Range chunk, const Work& beside, Duration overdue, bool scores) const {
    // Not by halving: a large step can be quicker than a slightly smaller one.
    while (chunk.size() > 0 && !allows(beside + Work::reading(chunk, scores), overdue)) --chunk.end;
    return chunk;
}

Time Pace::due(Time arrival, Range unread) const {
    return arrival + from_seconds(patience * speed.to_read(unread, chunk_tokens));
}

}  // namespace baton::scheduling
