#include "cluster/event_loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <utility>

namespace baton::cluster {

namespace asio = boost::asio;

struct EventLoop::State {
    asio::io_context io{1};
    Result<> outcome;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}

EventLoop::~EventLoop() = default;

asio::io_context& EventLoop::io() { return state_->io; }

Result<> EventLoop::run(std::function<void()> on_terminate) {
    // Outside this call the signals end the process at once, which is right while a model loads or unloads.
    asio::signal_set signals(io(), SIGINT, SIGTERM);
    bool terminating = false;
    std::function<void(const boost::system::error_code&, int)> on_signal = [&](const auto& error, int number) {
        if (error) return;
        if (number == SIGINT || !on_terminate) return stop();
        if (!std::exchange(terminating, true)) on_terminate();
        signals.async_wait(on_signal);
    };
    signals.async_wait(on_signal);
    io().restart();
    io().run();
    return state_->outcome;
}

void EventLoop::stop(Result<> outcome) {
    state_->outcome = std::move(outcome);
    io().stop();
}

void EventLoop::post(std::move_only_function<void()> action) { asio::post(io(), std::move(action)); }

void EventLoop::post(std::weak_ptr<void> guard, std::move_only_function<void()> action) {
    post([guard = std::move(guard), action = std::move(action)]() mutable {
        if (!guard.expired()) action();
    });
}

struct Alarm::State {
    asio::steady_timer timer;
    std::uint64_t times_set = 0;
};

Alarm::Alarm(EventLoop& loop) : state_(std::make_shared<State>(asio::steady_timer(loop.io()))) {}

Alarm::~Alarm() = default;

void Alarm::set(Duration delay, std::function<void()> action) {
    state_->timer.expires_after(delay);
    // A wait that has fired can no longer be cancelled, so its error code does not tell.
    state_->timer.async_wait([weak = std::weak_ptr(state_), time = ++state_->times_set,
                              action = std::move(action)](const boost::system::error_code&) {
        if (!weak.expired() && weak.lock()->times_set == time) action();
    });
}

}  // namespace baton::cluster
