#pragma once

#include <algorithm>
#include <chrono>

namespace baton {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

/// `now + wait`, where a wait such as nanoseconds::max() does not overflow.
inline Time later(Time now, Duration wait) { return now + std::min<Duration>(wait, std::chrono::years(100)); }

inline Duration from_seconds(double count) {
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::min(count, 1e9)));
}

inline double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace baton
