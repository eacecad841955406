#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "baton/result.hpp"
#include "http/asio_fwd.hpp"
#include "http/message.hpp"
#include "http/reply.hpp"

namespace baton::http {

struct ServerOptions {
    std::string host = "127.0.0.1";  ///< An address or a name.
    std::uint16_t port = 0;          ///< 0 picks a free one.
    std::optional<std::string> api_key;

    std::uint32_t max_header_bytes = 32 << 10;
    std::size_t max_body_bytes = 16 << 20;
    std::size_t max_backlog_bytes = 4 << 20;  ///< Of events that a client has not read. Past it, it is dropped.
    Duration header_timeout = std::chrono::seconds(75);  ///< For all of a request's headers, so also for idling.
    Duration body_timeout = std::chrono::seconds(120);   ///< For all of its body.
    Duration write_timeout = std::chrono::seconds(60);   ///< For a client to take any more of its answer.
};

enum class Access : std::uint8_t {
    keyed,  ///< Needs the API key, if the server has one.
    open,
};

using Handler = std::function<void(Request, Reply)>;
using UpgradeHandler = std::function<void(Socket)>;

/// An HTTP/1.1 server. It refuses requests from web pages of other origins. Destroying it closes its connections,
/// except those that were upgraded. I/O thread only, or any one thread while `io` is not running.
class Server {
public:
    /// Listens at once, and accepts when `io` runs. Blocks while a host name is looked up.
    static Result<std::unique_ptr<Server>> bind(boost::asio::io_context& io, ServerOptions options);

    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    [[nodiscard]] std::uint16_t port() const;
    [[nodiscard]] bool is_loopback() const;

    /// A path that ends in '*' takes every path that begins with the rest. GET routes also answer HEAD.
    void route(std::string method, std::string path, Handler handler, Access access = Access::keyed);

    /// Answers 101 to `GET path` with `Upgrade: baton`, and then gives the socket away. Needs no API key.
    void route_upgrade(std::string path, UpgradeHandler handler);

    /// From now on every POST gets a 503, and every answer closes its connection.
    void wind_down();
    /// Whether any request is being read or answered.
    [[nodiscard]] bool is_busy() const;

private:
    class Listener;
    explicit Server(std::shared_ptr<Listener> listener);

    std::shared_ptr<Listener> listener_;
};

}  // namespace baton::http
