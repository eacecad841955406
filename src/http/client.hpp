#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/clock.hpp"
#include "baton/result.hpp"
#include "http/asio_fwd.hpp"
#include "http/message.hpp"
#include "http/url.hpp"

// An HTTP/1.1 client that makes one connection for each request. I/O thread only. Callbacks are never called from
// inside the function that takes them, and `timeout` covers everything from the name lookup to the last byte.
namespace baton::http {

class Exchange;

/// Keeps a request going. Destroying it, even from inside a callback, closes the connection, and no callback follows.
class [[nodiscard]] Call {
public:
    Call() = default;
    explicit Call(std::weak_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}
    Call(Call&&) noexcept = default;
    Call& operator=(Call&& other) noexcept {
        Call taken(std::move(other));
        exchange_.swap(taken.exchange_);
        return *this;
    }
    ~Call();

private:
    std::weak_ptr<Exchange> exchange_;
};

struct Receiver {
    std::function<void(Response)> on_head;          ///< The status and headers, with no body.
    std::function<void(std::string_view)> on_body;  ///< Each piece of the body as it arrives, without chunk framing.
    std::function<void(Result<>)> on_end;           ///< Once, last. A status such as 500 is no failure here.
};

/// Sends a request and delivers its response piece by piece.
Call stream(boost::asio::io_context& io, const Url& url, const Request& request, Duration timeout, Receiver receiver);

/// Sends a request and delivers its whole response, whose body may be up to 64 MiB.
Call fetch(boost::asio::io_context& io, const Url& url, const Request& request, Duration timeout,
           std::function<void(Result<Response>)> done);

/// Asks a Server's upgrade route for its raw socket, which comes with TCP_NODELAY set and nothing read past the 101.
Call upgrade(boost::asio::io_context& io, const Url& url, std::string path, Duration timeout,
             std::function<void(Result<Socket>)> done);

}  // namespace baton::http
