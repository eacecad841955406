#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "cluster/event_loop.hpp"

namespace baton::worker {

/// How the engine's thread shows that it is alive. It writes, and any thread reads.
class Pulse {
public:
    /// Some work begins, which is expected to take this long.
    void begin(std::optional<double> expected_seconds) {
        expected_seconds_ = expected_seconds.value_or(unknown);
        work_ = ++begun_;
    }
    void rest() { work_ = 0; }

private:
    friend class Watchdog;
    static constexpr double unknown = -1;

    std::uint64_t begun_ = 0;
    std::atomic<std::uint64_t> work_ = 0;
    std::atomic<double> expected_seconds_ = 0;
};

/// Notices when one piece of the engine's work takes more than `timeout` and more than ten times as long as expected,
/// and when it ends after all. Work of unknown length is expected to take `timeout`. I/O thread only.
class Watchdog {
public:
    Watchdog(cluster::EventLoop& loop, const Pulse& pulse, Duration timeout, std::function<void(bool stuck)> on_change);

private:
    void look();

    const Pulse& pulse_;
    Duration timeout_;
    Duration interval_;
    std::function<void(bool)> on_change_;
    cluster::Alarm alarm_;
    std::uint64_t work_ = 0;
    Duration watched_{};
    bool is_stuck_ = false;
};

}  // namespace baton::worker
