#include "cluster/drain.hpp"

#include <spdlog/spdlog.h>

namespace baton::cluster {
namespace {

constexpr std::chrono::milliseconds look_interval{20};

}  // namespace

Drain::Drain(EventLoop& loop, http::Server& server, const FrontSettings& settings, std::function<bool()> is_idle)
    : loop_(loop),
      server_(server),
      timeout_(from_seconds(settings.drain_timeout_seconds)),
      is_idle_(std::move(is_idle)),
      alarm_(loop) {}

void Drain::begin() {
    spdlog::info("finishing open requests, for up to {} s", seconds(timeout_));
    server_.wind_down();
    deadline_ = Clock::now() + timeout_;
    look(false);
}

/// It takes two looks in a row, so that last words have time to leave.
void Drain::look(bool was_idle) {
    const bool is_idle = !server_.is_busy() && is_idle_();
    if (is_idle && was_idle) return loop_.stop();
    alarm_.set(look_interval, [this, is_idle] {
        if (is_idle || Clock::now() < deadline_) return look(is_idle);
        spdlog::warn("ending with requests still open, since --drain-timeout has passed");
        loop_.stop();
    });
}

}  // namespace baton::cluster
