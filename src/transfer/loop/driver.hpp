#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "transfer/loop/loop.hpp"
#include "transfer/loop/spin_lock.hpp"

namespace baton::transfer {

/// The agent's lock, and the choice of who runs the loop under it: a caller while it polls in a tight loop, and the
/// agent's own thread at all other times.
class Driver {
public:
    struct Descriptors {
        Fd epoll;
        Fd wake;
        Fd announce;
    };
    static Result<Descriptors> open_descriptors();

    /// Holds the lock. On release it wakes whoever should now run, and calls what was deferred.
    class Guard {
    public:
        explicit Guard(Driver& driver) : driver_(driver) { driver.lock_.lock(); }
        Guard(const Guard&) = delete;
        Guard& operator=(const Guard&) = delete;
        ~Guard() { driver_.release(); }

    private:
        Driver& driver_;
    };

    explicit Driver(Descriptors descriptors);

    /// The thread keeps `owner` alive, and runs until stop().
    void start(std::shared_ptr<void> owner);
    /// Ends the thread and every wait. Without the lock.
    void stop();

    /// Runs one pass. Without the lock.
    bool poll();

    /// Polls, and sleeps once that finds nothing, until `ready` or the deadline. `ready` reads only atomics, and
    /// announce() is called when it turns true. Without the lock.
    bool wait(const std::function<bool()>& ready, Time deadline);

    /// See Agent::descriptor.
    int descriptor();

    // The rest need the lock.

    Loop& loop() { return loop_; }

    /// A caller has given `task` work. A lone post is sent at once, and a burst in batches.
    /// It may run a whole pass, in which any session can be destroyed.
    void posted(Task& task) {
        loop_.activate(task);
        if (std::exchange(send_next_post_, false)) {
            task.step();
        } else if (++posts_ % posts_between_looks == 0) {
            drive_burst();
        }
    }

    /// A transfer ended, or a message arrived.
    void announce() { announced_ = true; }

    /// Calls `action` once the lock is released.
    void defer(std::function<void()> action) {
        deferred_.push_back(std::move(action));
        announce();
    }

private:
    static constexpr unsigned posts_between_looks = 64;

    void release() {
        if (announced_ || (asleep_ && has_work_for_thread())) [[unlikely]] {
            release_and_tell();
        } else {
            lock_.unlock();
        }
    }
    void release_and_tell();
    [[nodiscard]] bool has_work_for_thread() const { return loop_.has_active() || loop_.next_timer() < asleep_until_; }
    bool pass(Time now);
    [[nodiscard]] bool is_spinning() const;
    void end_poll(Time now, bool tight);
    void drive_burst();
    void run();
    bool stand_back();
    void give_way() const;
    void sleep(Time until, bool watch_sockets) const;

    SpinLock lock_;
    Loop loop_;
    std::function<bool()> someone_waits_;  ///< For the lock, or for news. It ends a pass early.

    bool send_next_post_ = true;
    unsigned posts_ = 0;
    Time last_look_;
    Time last_pass_end_;
    Time last_work_;
    std::atomic<Time> last_poll_end_;
    std::atomic<Time> caller_drives_until_;

    bool announced_ = false;
    bool descriptor_used_ = false;
    Fd announce_;
    std::vector<std::function<void()>> deferred_;
    std::mutex sleepers_mutex_;
    std::condition_variable sleepers_;

    bool asleep_ = false;
    Time asleep_until_;
    Fd wake_;
    std::atomic<bool> stopping_ = false;
    std::thread thread_;
};

}  // namespace baton::transfer
