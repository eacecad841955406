#pragma once

#include <functional>
#include <memory>

#include "base/clock.hpp"
#include "baton/result.hpp"
#include "http/asio_fwd.hpp"

namespace baton::cluster {

/// A process's I/O thread. It must outlive all that uses it.
class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    [[nodiscard]] boost::asio::io_context& io();

    /// Runs on this thread until SIGINT, SIGTERM or stop(), and returns what stop() was given. If there is
    /// an `on_terminate`, SIGTERM calls that instead, once.
    Result<> run(std::function<void()> on_terminate = {});
    void stop(Result<> outcome = {});

    /// Has the loop call `action` soon. Any thread.
    void post(std::move_only_function<void()> action);

    /// As post(), but only if `guard` is still alive by then.
    void post(std::weak_ptr<void> guard, std::move_only_function<void()> action);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Calls a function on the loop after a delay, unless it is set again or destroyed first. I/O thread only.
class Alarm {
public:
    explicit Alarm(EventLoop& loop);
    Alarm(Alarm&&) noexcept = default;
    ~Alarm();

    void set(Duration delay, std::function<void()> action);

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace baton::cluster
