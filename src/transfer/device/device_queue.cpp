#include "transfer/device/device_queue.hpp"

#include "base/error.hpp"

namespace baton::transfer {
namespace {

using namespace std::chrono_literals;

/// Longer than a batch takes on a device, which is hardly longer than it takes to wake a thread.
constexpr Duration eager_time = 1ms;
/// A longer wait is looked at after each sixteenth of itself, within these bounds.
constexpr Duration shortest_nap = 200us;
constexpr Duration longest_nap = 5ms;

}  // namespace

Result<Ticket> DeviceQueue::add(Result<std::unique_ptr<Work>> work, DriverMemory memory) {
    if (!work) return std::unexpected(std::move(work).error());
    running_.push_back({std::move(memory), std::move(*work)});
    stay_awake();
    return finished_ + running_.size();
}

void DeviceQueue::settle() {
    for (const Entry& entry : running_) entry.work->wait();
}

void DeviceQueue::clear() {
    finished_ += running_.size();
    running_.clear();
    active_ = waits_for_caller_ = false;
    next_look_.stop();
}

void DeviceQueue::stay_awake() {
    active_ = true;
    last_event_ = Clock::now();
}

Result<bool> DeviceQueue::poll() {
    while (!running_.empty()) {
        BATON_LET(finished, running_.front().work->poll());
        if (!finished) break;
        running_.pop_front();
        ++finished_;
        stay_awake();
    }
    const bool eager = Clock::now() - last_event_ < eager_time;
    active_ = std::exchange(waits_for_caller_, false) || eager || !running_.empty();
    return eager;
}

void DeviceQueue::prepare_to_sleep() {
    if (!active_) return;
    const Time now = Clock::now();
    const Duration nap = std::clamp((now - last_event_) / 16, shortest_nap, longest_nap);
    next_look_.start(loop_, now + nap, [this] { loop_.activate(task_); });
}

}  // namespace baton::transfer
