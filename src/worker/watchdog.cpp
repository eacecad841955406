#include "worker/watchdog.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace baton::worker {
namespace {

constexpr double patience = 10;

}  // namespace

Watchdog::Watchdog(cluster::EventLoop& loop, const Pulse& pulse, Duration timeout, std::function<void(bool)> on_change)
    : pulse_(pulse),
      timeout_(timeout),
      interval_(std::min<Duration>(timeout / 10, std::chrono::milliseconds(500))),
      on_change_(std::move(on_change)),
      alarm_(loop) {
    alarm_.set(interval_, [this] { look(); });
}

/// Time is counted in looks, so a process that was paused does not blame its engine.
void Watchdog::look() {
    alarm_.set(interval_, [this] { look(); });
    const std::uint64_t work = pulse_.work_;
    watched_ = work != 0 && work == work_ ? watched_ + interval_ : Duration();
    work_ = work;

    const double expected = pulse_.expected_seconds_;
    const Duration usual = expected == Pulse::unknown ? timeout_ : from_seconds(expected);
    const bool is_stuck = watched_ >= timeout_ && seconds(watched_) >= patience * seconds(usual);
    if (is_stuck == is_stuck_) return;
    is_stuck_ = is_stuck;
    if (is_stuck) {
        spdlog::error("the engine has been in one step for {:.0f} s (--stall-timeout); giving up its requests",
                      seconds(watched_));
    } else {
        spdlog::warn("the engine has finished its step after all");
    }
    on_change_(is_stuck);
}

}  // namespace baton::worker
