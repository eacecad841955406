#pragma once

#include <deque>
#include <memory>

#include "transfer/device/device.hpp"
#include "transfer/loop/loop.hpp"

namespace baton::transfer {

/// Counts the work of a queue, from 1. The ticket 0 is always done.
using Ticket = std::uint64_t;

/// The copies that one link has given to devices. A device signals no descriptor, so this also decides how eagerly
/// the link looks at them. Under the agent's lock.
class DeviceQueue {
public:
    DeviceQueue(Loop& loop, Task& task) : loop_(loop), task_(task) {}

    /// `memory` is kept until the work has finished.
    Result<Ticket> add(Result<std::unique_ptr<Work>> work, DriverMemory memory = {});
    [[nodiscard]] bool done(Ticket ticket) const { return ticket <= finished_; }

    /// Blocks until no copy is running. poll() then reports them as usual.
    void settle();
    /// Settles and forgets them.
    void clear();

    /// Something to do with a device has just happened, and more is likely to follow soon.
    void stay_awake();
    /// The link waits for a caller's work, and must be stepped again even if nothing signals it.
    void look_again() { active_ = waits_for_caller_ = true; }

    /// While this is false, poll() would do nothing.
    [[nodiscard]] bool active() const { return active_; }
    /// Takes note of what has finished. True while the link should be stepped without a pause.
    Result<bool> poll();
    void prepare_to_sleep();

private:
    struct Entry {
        DriverMemory memory;  ///< First, so that it is let go after the work has been waited for.
        std::unique_ptr<Work> work;
    };

    Loop& loop_;
    Task& task_;
    std::deque<Entry> running_;
    Ticket finished_ = 0;
    bool active_ = false;
    bool waits_for_caller_ = false;
    Time last_event_;
    Timer next_look_;
};

}  // namespace baton::transfer
