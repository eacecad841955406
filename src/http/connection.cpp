#include "http/connection.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <format>

#include "base/error.hpp"
#include "http/error_response.hpp"

namespace baton::http {
namespace {

using boost::system::error_code;

constexpr Duration drain_timeout = std::chrono::seconds(5);

}  // namespace

Connection::Connection(Socket socket, std::shared_ptr<const Site> site, std::function<void(Connection*)> on_closed)
    : socket_(std::move(socket)),
      site_(std::move(site)),
      on_closed_(std::move(on_closed)),
      parser_(site_->options.max_header_bytes, site_->options.max_body_bytes),
      timer_(socket_.get_executor()) {}

void Connection::start() {
    error_code ignored;
    std::ignore = socket_.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
    expire_after(site_->options.header_timeout);
    read();
}

void Connection::close() {
    if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
    const auto self = shared_from_this();
    error_code ignored;
    std::ignore = socket_.close(ignored);
    timer_.cancel();
    on_closed_(this);
    if (const auto notice = std::exchange(on_disconnect_, nullptr)) notice();
}

void Connection::read() {
    socket_.async_read_some(
        boost::asio::buffer(input_), [this, self = shared_from_this()](error_code error, std::size_t count) {
            if (phase_ == Phase::closed || phase_ == Phase::upgrading) return;
            if (error || parser_.buffered_bytes() > site_->options.max_header_bytes + site_->options.max_body_bytes) {
                return close();
            }
            if (phase_ == Phase::reading || framing_.keep_alive) parser_.feed({input_.data(), count});
            parse();
            if (phase_ != Phase::closed && phase_ != Phase::upgrading) read();
        });
}

void Connection::parse() {
    while (phase_ == Phase::reading) {
        const auto parsed = parser_.next();
        if (!parsed) return refuse(parsed.error());
        if (*parsed == Parsed::nothing) return;
        *parsed == Parsed::head ? take_head() : dispatch();
    }
}

void Connection::take_head() {
    const Request& request = parser_.request();
    framing_ = parser_.framing();
    head_only_ = request.method == "HEAD";
    const auto route = site_->admit(request);
    if (!route) return refuse(route.error());
    route_ = *route;
    if (!framing_.has_body) return;
    expire_after(site_->options.body_timeout);
    if (framing_.is_http_1_1 && boost::iequals(find_header(request.headers, "Expect").value_or(""), "100-continue")) {
        queued_ += status_line(100) + "\r\n";
        flush();
    }
}

void Connection::dispatch() {
    deadline_ = Time::max();
    if (const auto* handler = std::get_if<Handler>(&route_->handler)) {
        phase_ = Phase::handling;
        return (*handler)(std::move(parser_.request()), Reply(shared_from_this()));
    }
    phase_ = Phase::upgrading;
    error_code ignored;
    std::ignore = socket_.cancel(ignored);
    queued_ += std::format("{}Connection: Upgrade\r\nUpgrade: {}\r\n\r\n", status_line(101), upgrade_protocol);
    flush();
}

/// The rest of the request is never parsed, so no other can follow it.
void Connection::refuse(const Response& response) {
    framing_.keep_alive = false;
    phase_ = Phase::handling;
    send(response);
}

void Connection::send(const Response& response) {
    if (phase_ == Phase::closed) return;
    check(phase_ == Phase::handling, "a reply is whole or a stream, not both");
    phase_ = Phase::finishing;
    append_head(response, std::format("Content-Length: {}\r\n", response.body.size()));
    if (!head_only_) queued_ += response.body;
    flush();
}

void Connection::send_event(std::string_view data) {
    if (phase_ == Phase::handling) {
        phase_ = Phase::streaming;
        if (head_only_) framing_.keep_alive = false;
        append_head({.content_type = "text/event-stream; charset=utf-8", .headers = {{"X-Accel-Buffering", "no"}}},
                    framing_.is_http_1_1 ? "Transfer-Encoding: chunked\r\n" : "");
    }
    if (phase_ != Phase::streaming) return;
    if (events_.size() > site_->options.max_backlog_bytes) return abandon();
    if (!head_only_) events_.append("data: ").append(data).append("\n\n");
    flush();
}

void Connection::end_events() {
    if (phase_ == Phase::handling) return send({.content_type = "text/event-stream"});
    if (phase_ != Phase::streaming) return;
    phase_ = Phase::finishing;
    frame_events();
    if (framing_.is_http_1_1 && !head_only_) queued_ += "0\r\n\r\n";
    if (queued_.empty() && writing_.empty()) return after_writing();
    flush();
}

/// Cuts a stream off. The close comes from the timer, so that no handler is called back from inside its own call.
void Connection::abandon() {
    phase_ = Phase::draining;
    events_.clear();
    expire_after(Duration::zero());
}

void Connection::append_head(const Response& response, std::string_view framing_header) {
    if (site_->is_winding_down) framing_.keep_alive = false;
    queued_.append(status_line(response.status)).append(framing_header);
    append_headers(queued_, {{"Content-Type", response.content_type}});
    queued_ += "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n";
    if (!framing_.keep_alive) queued_ += "Connection: close\r\n";
    append_headers(queued_, response.headers);
    append_headers(queued_, std::exchange(added_headers_, {}));
    queued_ += "\r\n";
}

void Connection::frame_events() {
    if (events_.empty()) return;
    if (framing_.is_http_1_1) {
        std::array<char, 16> digits{};
        char* end = std::to_chars(digits.begin(), digits.end(), events_.size(), 16).ptr;
        queued_.append(digits.data(), end).append("\r\n").append(events_).append("\r\n");
    } else {
        queued_ += events_;
    }
    events_.clear();
}

void Connection::flush() {
    if (!writing_.empty()) return;
    frame_events();
    writing_.swap(queued_);
    written_ = 0;
    if (!writing_.empty()) write();
}

void Connection::write() {
    if (phase_ != Phase::reading) expire_after(site_->options.write_timeout);
    socket_.async_write_some(boost::asio::buffer(writing_) + written_,
                             [this, self = shared_from_this()](error_code error, std::size_t count) {
                                 if (phase_ == Phase::closed || phase_ == Phase::draining) return;
                                 if (error) return close();
                                 written_ += count;
                                 if (written_ < writing_.size()) return write();
                                 writing_.clear();
                                 flush();
                                 if (writing_.empty()) after_writing();
                             });
}

void Connection::after_writing() {
    if (phase_ == Phase::handling || phase_ == Phase::streaming) {
        deadline_ = Time::max();
    } else if (phase_ == Phase::upgrading) {
        Socket socket = std::move(socket_);
        close();
        std::get<UpgradeHandler>(route_->handler)(std::move(socket));
    } else if (phase_ == Phase::finishing && framing_.keep_alive) {
        phase_ = Phase::reading;
        route_ = nullptr;
        head_only_ = false;
        for (std::string* buffer : {&events_, &queued_, &writing_}) buffer->shrink_to_fit();
        expire_after(site_->options.header_timeout);
        parse();
    } else if (phase_ == Phase::finishing) {
        phase_ = Phase::draining;
        error_code ignored;
        std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
        expire_after(drain_timeout);
    }
}

/// A deadline that moves further away, as it does with every token, leaves the timer alone.
void Connection::expire_after(Duration wait) {
    deadline_ = later(Clock::now(), wait);
    if (deadline_ < timer_due_) watch_deadline();
}

void Connection::watch_deadline() {
    timer_due_ = deadline_;
    if (deadline_ == Time::max()) return;
    timer_.expires_at(deadline_);
    timer_.async_wait([this, self = shared_from_this()](error_code error) {
        if (error || phase_ == Phase::closed) return;
        Clock::now() >= deadline_ ? close() : watch_deadline();
    });
}

Reply::~Reply() {
    if (!connection_) return;
    connection_->on_disconnect_ = nullptr;
    if (connection_->phase_ == Connection::Phase::streaming) connection_->abandon();
    if (connection_->phase_ == Connection::Phase::handling) {
        connection_->send(error_response(500, "the server dropped this request without an answer"));
    }
}

void Reply::add_header(Header header) {
    if (connection_) connection_->added_headers_.push_back(std::move(header));
}

void Reply::send(const Response& response) {
    const auto connection = std::move(connection_);
    if (!connection) return;
    connection->send(response);
    connection->on_disconnect_ = nullptr;
}

void Reply::send_event(std::string_view data) {
    if (connection_) connection_->send_event(data);
}

void Reply::end_events() {
    const auto connection = std::move(connection_);
    if (!connection) return;
    connection->end_events();
    connection->on_disconnect_ = nullptr;
}

void Reply::on_disconnect(std::function<void()> notice) {
    if (connection_) connection_->on_disconnect_ = std::move(notice);
}

}  // namespace baton::http
