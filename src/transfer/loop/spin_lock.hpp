#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace baton::transfer {

/// A lock for short holds. Unlocking is a plain store where a mutex needs a second atomic exchange, and that is a
/// third of the cost of posting a message. In return nobody is woken, so waiters look again: soon, and then seldom.
class SpinLock {
public:
    void lock() {
        if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
            wait();
        }
    }
    void unlock() { held_.store(false, std::memory_order_release); }

    /// Whether a thread is waiting. A holder that would take it again at once should let that one in first.
    [[nodiscard]] bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) > 0; }

private:
    [[gnu::noinline]] void wait() {
        ++waiting_;
        for (int tries = 0; held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
             ++tries) {
            if (tries < 500) {
                std::this_thread::yield();
            } else {
                std::this_thread::sleep_for(std::chrono::microseconds(20));
            }
        }
        --waiting_;
    }

    std::atomic<bool> held_ = false;
    std::atomic<int> waiting_ = 0;
};

}  // namespace baton::transfer
