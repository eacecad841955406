#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "http/message.hpp"

namespace baton::http {

class Connection;

/// The right to answer one request, now or later: with send(), or with send_event() and then end_events(). Once the
/// answer is complete or the client has gone, calls do nothing. Dropping it early answers 500, or cuts a stream off.
/// It may outlive its server. I/O thread only.
class Reply {
public:
    explicit Reply(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}
    Reply(Reply&&) noexcept = default;
    Reply& operator=(Reply&&) = delete;
    ~Reply();

    /// Adds a header to the answer, whatever that turns out to be. Call it before anything is sent.
    void add_header(Header header);

    void send(const Response& response);

    /// Sends a server-sent event, after the headers if it is the first. `data` holds no line break.
    void send_event(std::string_view data);
    void end_events();

    /// Has `notice` called if the client leaves, or is dropped for not reading, before the answer is complete. It is
    /// never called from inside a Reply's function, nor after this Reply is gone, and it may destroy this Reply.
    /// Call this before the handler returns.
    void on_disconnect(std::function<void()> notice);

private:
    std::shared_ptr<Connection> connection_;
};

}  // namespace baton::http
