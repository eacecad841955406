#pragma once

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <string>

#include "http/parser.hpp"
#include "http/site.hpp"

namespace baton::http {

/// One client of a server. A read is always waiting on its socket, which is how a client's leaving is seen at once,
/// and that read keeps the connection alive. I/O thread only.
class Connection : public std::enable_shared_from_this<Connection> {
public:
    /// `on_closed` is called once, when the socket has been closed or given away.
    Connection(Socket socket, std::shared_ptr<const Site> site, std::function<void(Connection*)> on_closed);

    void start();
    void close();
    [[nodiscard]] bool is_busy() const {
        return phase_ == Phase::reading ? route_ != nullptr : phase_ != Phase::draining;
    }

private:
    friend class Reply;

    enum class Phase : std::uint8_t {
        reading,
        handling,   ///< A handler holds the Reply and has sent nothing.
        streaming,  ///< It has sent events.
        finishing,  ///< The answer is complete, and some of it is still to be written.
        upgrading,  ///< The 101 is being written.
        draining,   ///< Input is thrown away until the client closes, since a reset could destroy the answer.
        closed,
    };

    void read();
    void parse();
    void take_head();
    void dispatch();
    void refuse(const Response& response);

    void send(const Response& response);
    void send_event(std::string_view data);
    void end_events();
    void abandon();

    void append_head(const Response& response, std::string_view framing_header);
    void frame_events();
    void flush();
    void write();
    void after_writing();

    void expire_after(Duration wait);
    void watch_deadline();

    Socket socket_;
    std::shared_ptr<const Site> site_;
    std::function<void(Connection*)> on_closed_;
    std::function<void()> on_disconnect_;
    Phase phase_ = Phase::reading;

    RequestParser parser_;
    const Route* route_ = nullptr;
    Framing framing_;
    bool head_only_ = false;
    Headers added_headers_;

    std::string events_;   ///< Gathered while a write is in flight, to leave as one chunk.
    std::string queued_;   ///< Bytes for the next write.
    std::string writing_;  ///< Empty unless a write is in flight.
    std::size_t written_ = 0;

    boost::asio::steady_timer timer_;
    Time deadline_ = Time::max();
    Time timer_due_ = Time::max();

    std::array<char, 16 << 10> input_;
};

}  // namespace baton::http
