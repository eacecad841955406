#include "transfer/loop/loop.hpp"

#include <sys/epoll.h>

#include <array>

#include "base/error.hpp"

namespace baton::transfer {
namespace {

using namespace std::chrono_literals;

/// Longer than the pauses within a transfer, and about what it costs to sleep and be woken.
constexpr Duration idle_before_sleep = 100us;

/// Active tasks look for work themselves, so the system call is only for the sake of dormant ones.
constexpr Duration signal_interval = 20us;

}  // namespace

Result<Fd> Loop::open_epoll() {
    Fd epoll(epoll_create1(EPOLL_CLOEXEC));
    if (!epoll) return fail_errno("cannot create an epoll descriptor");
    return epoll;
}

bool Loop::pass(Time now, const std::function<bool()>& interrupted) {
    if (active_.empty() || now - signals_collected_ > signal_interval) {
        signals_collected_ = now;
        collect_signals();
    }
    fire_timers(now);

    bool worked = false;
    TaskList round;
    round.swap(active_);
    while (!round.empty()) {
        Task& task = round.front();
        round.pop_front();
        active_.push_back(task);
        if (task.step()) {
            task.idle_since_.reset();
            worked = true;
            if (interrupted()) break;
        } else if (!task.idle_since_) {
            task.idle_since_ = now;
        } else if (now - *task.idle_since_ > idle_before_sleep && task.prepare_to_sleep()) {
            task.unlink();
        }
    }
    active_.splice(active_.begin(), round);
    return worked;
}

void Loop::collect_signals() {
    std::array<epoll_event, 64> events;
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) {
        Task& task = *static_cast<Task*>(events[i].data.ptr);
        task.on_signal();
        activate(task);
    }
}

void Loop::fire_timers(Time now) {
    while (next_timer() <= now) {
        Timer& timer = *timers_.begin()->second;
        const auto action = std::move(timer.action_);
        timer.stop();
        action();
    }
}

void Timer::start(Loop& loop, Time when, std::function<void()> action) {
    stop();
    loop_ = &loop;
    entry_ = loop.timers_.emplace_hint(loop.timers_.end(), when, this);
    action_ = std::move(action);
}

void Timer::stop() {
    if (loop_ != nullptr) std::exchange(loop_, nullptr)->timers_.erase(entry_);
}

Watch::Watch(Loop& loop, int socket, Task& task) : loop_(loop), socket_(socket) {
    epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data = {.ptr = &task}};
    check(epoll_ctl(loop.descriptor(), EPOLL_CTL_ADD, socket, &event) == 0, "epoll takes one more socket");
    loop.activate(task);
}

// Closing is not enough while a forked child still holds the socket.
Watch::~Watch() { epoll_ctl(loop_.descriptor(), EPOLL_CTL_DEL, socket_, nullptr); }

}  // namespace baton::transfer
