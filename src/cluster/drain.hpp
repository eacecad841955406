#pragma once

#include <functional>

#include "cluster/front.hpp"

namespace baton::cluster {

/// Ends a process gently: its server takes no new work, and the loop stops when the rest is done or the time is up.
/// I/O thread only.
class Drain {
public:
    /// `is_idle` is about work that does not come through the server.
    Drain(
        EventLoop& loop, http::Server& server, const FrontSettings& settings,
        std::function<bool()> is_idle = [] { return true; });

    void begin();

private:
    void look(bool was_idle);

    EventLoop& loop_;
    http::Server& server_;
    Duration timeout_;
    std::function<bool()> is_idle_;
    Time deadline_;
    Alarm alarm_;
};

}  // namespace baton::cluster
