#include "http/client.hpp"

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "base/error.hpp"
#include "http/parser.hpp"

namespace baton::http {
namespace {

using boost::asio::ip::tcp;
using boost::system::error_code;

constexpr std::size_t max_fetched_bytes = 64 << 20;

std::string serialize(const Url& url, const Request& request) {
    std::string out = std::format("{} {}{} HTTP/1.1\r\n", request.method, url.path, request.path);
    const auto add_default = [&](const char* name, std::string value) {
        if (!find_header(request.headers, name)) append_headers(out, {{name, std::move(value)}});
    };
    add_default("Host", url.authority());
    add_default("Connection", "close");
    if (!request.body.empty()) add_default("Content-Type", "application/json");
    if (!request.body.empty() || request.method != "GET") {
        add_default("Content-Length", std::to_string(request.body.size()));
    }
    append_headers(out, request.headers);
    return out.append("\r\n").append(request.body);
}

}  // namespace

/// One request and its response. Its waiting operations keep it alive.
class Exchange : public std::enable_shared_from_this<Exchange> {
public:
    Exchange(boost::asio::io_context& io, Url url) : url_(std::move(url)), resolver_(io), socket_(io), timer_(io) {}

    Call start(const Request& request, Duration timeout, Receiver receiver) {
        output_ = serialize(url_, request);
        receiver_ = std::move(receiver);
        // Whatever follows a 101 belongs to the socket's next owner.
        if (find_header(request.headers, "Upgrade")) read_size_ = 1;
        timer_.expires_at(later(Clock::now(), timeout));
        timer_.async_wait(unless_ended([this, timeout](error_code /*cancelled*/) {
            end(fail(Errc::timed_out, "no complete answer within {:g} s", seconds(timeout)));
        }));
        resolve();
        return Call(weak_from_this());
    }

    void end(Result<> result) {
        if (ended_) return;
        cancel();
        if (!result) result.error().message = std::format("{}: {}", url_.to_string(), result.error().message);
        receiver_.on_end(std::move(result));
    }

    void cancel() {
        ended_ = true;
        error_code ignored;
        std::ignore = socket_.close(ignored);
        resolver_.cancel();
        timer_.cancel();
    }

    Socket take_socket() {
        Socket socket = std::move(socket_);
        cancel();
        return socket;
    }

private:
    template <class Step>
    struct Guarded {
        std::shared_ptr<Exchange> exchange;
        Step step;

        template <class... Results>
        void operator()(const Results&... results) {
            if (!exchange->ended_) step(results...);
        }
    };

    template <class Step>
    Guarded<Step> unless_ended(Step step) {
        return {shared_from_this(), std::move(step)};
    }

    /// Asio looks names up one at a time on a thread of its own, where an address need not wait.
    void resolve() {
        error_code not_an_address;
        const auto address = boost::asio::ip::make_address(url_.host, not_an_address);
        if (!not_an_address) return connect({tcp::endpoint(address, url_.port)});
        resolver_.async_resolve(url_.host, std::to_string(url_.port), tcp::resolver::numeric_service,
                                unless_ended([this](error_code error, const tcp::resolver::results_type& found) {
                                    if (error) return lost("cannot find the host", error);
                                    connect({found.begin(), found.end()});
                                }));
    }

    void connect(const std::vector<tcp::endpoint>& endpoints) {
        boost::asio::async_connect(socket_, endpoints, unless_ended([this](error_code error, const tcp::endpoint&) {
                                       if (error) return lost("cannot connect", error);
                                       std::ignore = socket_.set_option(tcp::no_delay(true), error);
                                       write();
                                       read();
                                   }));
    }

    /// A failure shows in the read, after any refusal that the server sent before it closed.
    void write() {
        boost::asio::async_write(socket_, boost::asio::buffer(output_),
                                 unless_ended([this](error_code, std::size_t) { output_ = std::string(); }));
    }

    void read() {
        socket_.async_read_some(boost::asio::buffer(input_, read_size_),
                                unless_ended([this](error_code error, std::size_t count) {
                                    if (error && error != boost::asio::error::eof) return lost("cannot read", error);
                                    error ? parser_.feed_end_of_stream() : parser_.feed({input_.data(), count});
                                    deliver();
                                }));
    }

    void deliver() {
        while (!ended_) {
            const auto parsed = parser_.next();
            if (!parsed) return end(std::unexpected(parsed.error()));
            switch (*parsed) {
                case Parsed::nothing: return read();
                case Parsed::head: receiver_.on_head(parser_.head()); break;
                case Parsed::body: receiver_.on_body(parser_.body_piece()); break;
                case Parsed::all: return end({});
            }
        }
    }

    void lost(std::string_view what, const error_code& error) {
        end(fail(Errc::unavailable, "{}: {}", what, error.message()));
    }

    Url url_;
    tcp::resolver resolver_;
    Socket socket_;
    boost::asio::steady_timer timer_;
    Receiver receiver_;
    bool ended_ = false;
    std::string output_;
    ResponseParser parser_;
    std::array<char, 16 << 10> input_;
    std::size_t read_size_ = sizeof input_;
};

Call::~Call() {
    if (const auto exchange = exchange_.lock()) exchange->cancel();
}

Call stream(boost::asio::io_context& io, const Url& url, const Request& request, Duration timeout, Receiver receiver) {
    return std::make_shared<Exchange>(io, url)->start(request, timeout, std::move(receiver));
}

Call fetch(boost::asio::io_context& io, const Url& url, const Request& request, Duration timeout,
           std::function<void(Result<Response>)> done) {
    const auto exchange = std::make_shared<Exchange>(io, url);
    const auto response = std::make_shared<Response>();
    Receiver receiver;
    receiver.on_head = [response](Response head) { *response = std::move(head); };
    receiver.on_body = [response, owner = exchange.get()](std::string_view piece) {
        if (response->body.append(piece).size() <= max_fetched_bytes) return;
        owner->end(fail(Errc::protocol, "the response is longer than {} bytes", max_fetched_bytes));
    };
    receiver.on_end = [response, done = std::move(done)](const Result<>& result) {
        done(result.transform([&] { return std::move(*response); }));
    };
    return exchange->start(request, timeout, std::move(receiver));
}

Call upgrade(boost::asio::io_context& io, const Url& url, std::string path, Duration timeout,
             std::function<void(Result<Socket>)> done) {
    const auto exchange = std::make_shared<Exchange>(io, url);
    Receiver receiver;
    // Every head ends the exchange, so no body is delivered, and on_end sees only failures.
    receiver.on_head = [done, owner = exchange.get()](const Response& head) {
        if (head.status == 101 && find_header(head.headers, "Upgrade") == upgrade_protocol) {
            return done(owner->take_socket());
        }
        owner->end(fail(Errc::protocol, "it answered {} and opened no link. Is that a Baton server?", head.status));
    };
    receiver.on_end = [done = std::move(done)](const Result<>& result) {
        if (!result) done(std::unexpected(result.error()));
    };
    const Headers headers{{"Connection", "Upgrade"}, {"Upgrade", std::string(upgrade_protocol)}};
    return exchange->start({.path = std::move(path), .headers = headers}, timeout, std::move(receiver));
}

}  // namespace baton::http
