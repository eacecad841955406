#pragma once

#include <atomic>
#include <utility>

#include "base/clock.hpp"

namespace baton::transfer {

/// A lock for short holds. Unlocking is a plain store where a mutex needs a second atomic exchange, and that is a
/// third of the cost of posting a message. In return nobody is woken, so waiters look again: soon, and then seldom.
///
/// One thread may be favoured, and then locks with plain stores too. Any other ends the favour when it locks, at the
/// price of a system call that puts a memory barrier into every running thread.
class SpinLock {
public:
    void lock() {
        if (favourite_.load(std::memory_order_relaxed) == __builtin_thread_pointer()) {
            favourite_inside_.store(true, std::memory_order_relaxed);
            std::atomic_signal_fence(std::memory_order_seq_cst);
            if (favoured_.load(std::memory_order_acquire)) return;
            favourite_inside_.store(false, std::memory_order_release);
        }
        if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
            wait_for_holder();
        }
        if (favoured_.load(std::memory_order_relaxed)) [[unlikely]] {
            end_favour();
        }
        by_exchange_ = true;
    }

    void unlock() {
        (std::exchange(by_exchange_, false) ? held_ : favourite_inside_).store(false, std::memory_order_release);
    }

    /// Favours the holder, if it is the first thread ever to ask, and has not asked lately.
    void favour_this_thread(Time now);

    /// Whether a thread is waiting. A holder that would take it again at once should let that one in first.
    [[nodiscard]] bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) > 0; }

private:
    void wait_for_holder();
    void end_favour();

    std::atomic<bool> held_ = false;
    std::atomic<int> waiting_ = 0;
    bool by_exchange_ = false;
    std::atomic<void*> favourite_ = nullptr;
    std::atomic<bool> favoured_ = false;
    std::atomic<bool> favourite_inside_ = false;
    Time next_favour_;
};

}  // namespace baton::transfer
