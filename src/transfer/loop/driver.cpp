#include "transfer/loop/driver.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "base/error.hpp"
#include "base/thread.hpp"
#include "transfer/loop/cores.hpp"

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
/// Longer than a round trip on this host.
constexpr Duration spin_before_yield = 20us;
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
      someone_waits_([this] { return announced_ || lock_.is_wanted(); }),
      announce_(std::move(descriptors.announce)),
      wake_(std::move(descriptors.wake)) {}

void Driver::start(std::shared_ptr<void> owner) {
    thread_ = start_thread("baton-transfer", [this, owner = std::move(owner)] { run(); });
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

void Driver::release_and_tell() {
    const bool wake = asleep_ && has_work_for_thread();
    if (wake) asleep_ = false;
    const bool announced = std::exchange(announced_, false);
    const bool signal = announced && descriptor_used_;
    const auto deferred = std::exchange(deferred_, {});
    lock_.unlock();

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
    const bool worked = loop_.pass(now, someone_waits_);
    last_pass_end_ = worked ? Clock::now() : now;
    if (worked) last_work_ = last_pass_end_;
    return worked;
}

/// A thread that looks for work in vain yields its core: the peer, or the second copy thread, may be waiting for it.
bool Driver::is_spinning() const { return last_pass_end_ - last_work_ > spin_before_yield; }

bool Driver::poll() {
    const Time now = Clock::now();
    // The lock is not fair, and a tight loop would keep it from a thread that wants to post or cancel.
    if (lock_.is_wanted()) std::this_thread::yield();
    bool worked = false;
    bool yield = false;
    {
        const Guard guard(*this);
        const bool tight = now - last_poll_end_.load(std::memory_order_relaxed) < tight_gap;
        if (tight) caller_drives_until_.store(Time::max(), std::memory_order_relaxed);
        worked = pass(std::max(now, last_pass_end_));
        yield = tight && is_spinning();
        if (!yield) end_poll(last_pass_end_, tight);
        send_next_post_ = true;
    }
    if (yield) {
        std::this_thread::yield();
        end_poll(Clock::now(), true);
    }
    return worked;
}

void Driver::end_poll(Time now, bool tight) {
    last_poll_end_.store(now, std::memory_order_relaxed);
    if (tight) caller_drives_until_.store(now + tight_gap, std::memory_order_relaxed);
}

void Driver::drive_burst() {
    const Time now = Clock::now();
    const bool burst = now - std::exchange(last_look_, now) < burst_gap;
    if (burst) {
        caller_drives_until_.store(now + burst_gap, std::memory_order_relaxed);
        lock_.favour_this_thread(now);
    }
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
    if (!lock_.is_wanted()) return;
    const Time until = Clock::now() + longest_standby;
    while (lock_.is_wanted() && Clock::now() < until) std::this_thread::yield();
}

void Driver::run() {
    allow_stepping_aside();
    bool signalled = false;
    while (!stopping_) {
        signalled |= stand_back();
        give_way();
        std::optional<Time> sleep_until;
        bool yield = false;
        {
            const Guard guard(*this);
            asleep_ = false;
            if (std::exchange(signalled, false)) loop_.collect_signals();
            pass(Clock::now());
            yield = is_spinning();
            if (!loop_.has_active()) {
                asleep_ = send_next_post_ = true;
                sleep_until = asleep_until_ = loop_.next_timer();
            }
        }
        // The wake-up from stop() may have been used up while standing back.
        if (sleep_until && !stopping_) {
            sleep(*sleep_until, true);
            signalled = true;
        } else if (yield) {
            std::this_thread::yield();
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
