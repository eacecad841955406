#pragma once

#include <deque>
#include <expected>
#include <string>
#include <variant>

#include "http/message.hpp"
#include "http/server.hpp"

namespace baton::http {

struct Route {
    std::string method;
    std::string path;
    Access access = Access::keyed;
    std::variant<Handler, UpgradeHandler> handler;
};

/// What a server offers, and to whom. I/O thread only.
struct Site {
    ServerOptions options;
    bool is_loopback = true;
    bool is_winding_down = false;
    std::deque<Route> routes;  ///< Connections point into it while it grows.

    /// The route for a request whose body has not been read yet, or the refusal.
    [[nodiscard]] std::expected<const Route*, Response> admit(const Request& request) const;
};

}  // namespace baton::http
