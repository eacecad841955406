#pragma once

#include <boost/intrusive/list.hpp>
#include <functional>
#include <map>
#include <optional>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "baton/result.hpp"

namespace baton::transfer {

using TaskHook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Something that the loop runs. An active task is stepped on every pass; one that has been idle for a while goes
/// dormant, and costs nothing until its descriptor or a caller wakes it.
class Task : public TaskHook {
public:
    Task() = default;
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    virtual ~Task() = default;

    /// Does a bounded amount of work, and says whether there was any. It must not destroy its own task.
    virtual bool step() = 0;

    /// Makes sure that new work will signal the descriptor. False if there is some already.
    virtual bool prepare_to_sleep() { return true; }

    /// The descriptor was signalled.
    virtual void on_signal() {}

private:
    friend class Loop;
    std::optional<Time> idle_since_;
};

/// Tasks, their descriptors and timers. It has no thread: whoever holds the agent's lock runs it.
class Loop {
public:
    explicit Loop(Fd epoll) : epoll_(std::move(epoll)) {}
    static Result<Fd> open_epoll();

    void activate(Task& task) {
        task.idle_since_.reset();
        if (!task.is_linked()) active_.push_back(task);
    }

    /// Fires due timers, and steps active tasks in turn until all have had one or `interrupted` says to stop.
    bool pass(Time now, const std::function<bool()>& interrupted);

    [[nodiscard]] bool has_active() const { return !active_.empty(); }
    [[nodiscard]] Time next_timer() const { return timers_.empty() ? Time::max() : timers_.begin()->first; }

    /// Readable when a dormant task has been signalled.
    [[nodiscard]] int descriptor() const { return epoll_.get(); }
    void collect_signals();

private:
    friend class Timer;
    friend class Watch;
    using TaskList = boost::intrusive::list<Task, boost::intrusive::constant_time_size<false>>;
    using Timers = std::multimap<Time, class Timer*>;

    void fire_timers(Time now);

    Fd epoll_;
    TaskList active_;
    Timers timers_;
    Time signals_collected_;
};

/// Calls a function from the loop at a given time, unless stopped or destroyed first. The function may do either.
class Timer {
public:
    Timer() = default;
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { stop(); }

    void start(Loop& loop, Time when, std::function<void()> action);
    void stop();

private:
    friend class Loop;
    Loop* loop_ = nullptr;
    Loop::Timers::iterator entry_;
    std::function<void()> action_;
};

/// Activates a task whenever a socket turns readable, writable or closed. Destroy it before closing the socket.
class Watch {
public:
    Watch(Loop& loop, int socket, Task& task);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

private:
    Loop& loop_;
    int socket_;
};

}  // namespace baton::transfer
