#include "transfer/loop/driver.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"

namespace baton::transfer {
namespace {

using namespace std::chrono_literals;

/// A caller that comes back within this time is in a tight loop, and can be left to do the work.
constexpr Duration tight_gap = 30us;
/// The same for a run of posts.
constexpr Duration burst_gap = 200us;
/// How long a burst of posts gathers before it is sent.
constexpr Duration batch_time = 10us;
/// How often the thread checks that such a caller is still there; it starts at the first and grows to the second.
constexpr Duration shortest_standby = 100us;
constexpr Duration longest_standby = 1ms;
/// How long a waiting caller polls in vain before it sleeps.
constexpr Duration spin_before_sleep = 200us;

}  // namespace

Result<Driver::Descriptors> Driver::open_descriptors() {
    BATON_LET(epoll, Loop::open_epoll());
    Fd wake(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    Fd announce(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!wake || !announce) return fail_errno("cannot create an eventfd");
    return Descriptors{std::move(epoll), std::move(wake), std::move(announce)};
}

Driver::Driver(Descriptors descriptors)
    : loop_(std::move(descriptors.epoll)),
      lock_is_wanted_([this] { return waiting_for_lock_.load(std::memory_order_relaxed) > 0; }),
      announce_(std::move(descriptors.announce)),
      wake_(std::move(descriptors.wake)) {}

void Driver::start(std::shared_ptr<void> owner) {
    // Signals are for the program's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread_ = std::thread([this, owner = std::move(owner)] { run(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_setname_np(thread_.native_handle(), "baton-transfer");
}

void Driver::stop() {
    {
        const Guard guard(*this);
        stopping_ = true;
        announce();
    }
    eventfd_write(wake_.get(), 1);
    if (thread_.get_id() == std::this_thread::get_id()) {
        thread_.detach();
    } else {
        thread_.join();
    }
}

int Driver::descriptor() {
    const Guard guard(*this);
    // Whatever happened before anyone asked counts as one signal.
    if (!std::exchange(descriptor_used_, true)) announce();
    return announce_.get();
}

void Driver::wait_for_lock() {
    ++waiting_for_lock_;
    mutex_.lock();
    --waiting_for_lock_;
}

void Driver::release_and_tell() {
    const bool wake = asleep_ && has_work_for_thread();
    if (wake) asleep_ = false;
    const bool announced = std::exchange(announced_, false);
    const bool signal = announced && descriptor_used_;
    const auto deferred = std::exchange(deferred_, {});
    mutex_.unlock();

    if (wake) eventfd_write(wake_.get(), 1);
    if (signal) eventfd_write(announce_.get(), 1);
    if (announced) {
        // Taking the mutex puts this after a sleeper's last look at its condition, or before it.
        std::ignore = std::unique_lock(sleepers_mutex_);
        sleepers_.notify_all();
    }
    for (const auto& action : deferred) action();
}

bool Driver::pass(Time now) {
    const bool worked = loop_.pass(now, lock_is_wanted_);
    last_pass_end_ = worked ? Clock::now() : now;
    return worked;
}

bool Driver::poll() {
    const Time now = Clock::now();
    // The mutex is not fair, and a tight loop would keep it from a thread that wants to post or cancel.
    if (lock_is_wanted_()) std::this_thread::yield();
    const Guard guard(*this);
    const bool tight = now - last_poll_end_ < tight_gap;
    if (tight) caller_drives_until_.store(Time::max(), std::memory_order_relaxed);
    const Time earlier_pass_end = last_pass_end_;
    const bool worked = pass(std::max(now, earlier_pass_end));
    last_poll_end_ = last_pass_end_;
    if (tight) caller_drives_until_.store(last_poll_end_ + tight_gap, std::memory_order_relaxed);
    send_next_post_ = true;
    return worked;
}

void Driver::drive_burst() {
    const Time now = Clock::now();
    const bool burst = now - std::exchange(last_look_, now) < burst_gap;
    if (burst) caller_drives_until_.store(now + burst_gap, std::memory_order_relaxed);
    if (now - last_pass_end_ > batch_time) pass(now);
}

bool Driver::wait(const std::function<bool()>& ready, Time deadline) {
    Time last_work = Clock::now();
    while (!ready() && !stopping_) {
        const bool worked = poll();
        const Time now = Clock::now();
        if (now >= deadline) break;
        if (worked) last_work = now;
        if (now - last_work < spin_before_sleep) continue;

        caller_drives_until_ = Time{};
        eventfd_write(wake_.get(), 1);
        std::unique_lock lock(sleepers_mutex_);
        sleepers_.wait_until(lock, deadline, [&] { return ready() || stopping_; });
        break;
    }
    return ready();
}

/// Sleeps for as long as a caller is doing the work, and says whether there was one.
bool Driver::stand_back() {
    Duration nap = shortest_standby;
    for (Time now = Clock::now(); now < caller_drives_until_.load() && !stopping_; now = Clock::now()) {
        sleep(now + nap, false);
        nap = std::min(2 * nap, longest_standby);
    }
    return nap != shortest_standby;
}

/// Lets callers have the lock first, but not for ever: those who crowd it may be doing none of the work.
void Driver::give_way() const {
    if (!lock_is_wanted_()) return;
    const Time until = Clock::now() + longest_standby;
    while (lock_is_wanted_() && Clock::now() < until) std::this_thread::yield();
}

void Driver::run() {
    bool signalled = false;
    while (!stopping_) {
        signalled |= stand_back();
        give_way();
        std::optional<Time> sleep_until;
        {
            const Guard guard(*this);
            asleep_ = false;
            if (std::exchange(signalled, false)) loop_.collect_signals();
            pass(Clock::now());
            if (!loop_.has_active()) {
                asleep_ = send_next_post_ = true;
                sleep_until = asleep_until_ = loop_.next_timer();
            }
        }
        // The wake-up from stop() may have been used up while standing back.
        if (sleep_until && !stopping_) {
            sleep(*sleep_until, true);
            signalled = true;
        }
    }
}

void Driver::sleep(Time until, bool watch_sockets) const {
    std::array<pollfd, 2> watched{{{wake_.get(), POLLIN, 0}, {loop_.descriptor(), POLLIN, 0}}};
    const Duration wait = std::max(until - Clock::now(), Duration::zero());
    const timespec limit{.tv_sec = wait / 1s, .tv_nsec = (wait % 1s).count()};
    ppoll(watched.data(), watch_sockets ? 2 : 1, until == Time::max() ? nullptr : &limit, nullptr);
    eventfd_t ignored = 0;
    if (watched[0].revents != 0) eventfd_read(wake_.get(), &ignored);
}

}  // namespace baton::transfer
