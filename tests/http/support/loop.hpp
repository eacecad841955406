#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "http/server.hpp"
#include "http/url.hpp"

namespace baton::http::testing {

constexpr Duration patience = std::chrono::seconds(30);

/// An I/O thread with a server on it.
class Loop {
public:
    explicit Loop(const ServerOptions& options = {});
    ~Loop();

    boost::asio::io_context& io() { return *io_; }
    [[nodiscard]] const Url& url() const { return url_; }

    /// Runs `work` on the I/O thread and waits for it.
    void run(const std::function<void()>& work);

    /// Asks `condition` on the I/O thread until it holds. False if patience runs out.
    [[nodiscard]] bool eventually(const std::function<bool()>& condition);

    Result<Response> fetch(const Request& request, Duration timeout = patience);

    std::unique_ptr<Server> server;

private:
    std::unique_ptr<boost::asio::io_context> io_;
    Url url_;
    std::jthread thread_;
};

}  // namespace baton::http::testing
