#include "cluster/link.hpp"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

#include "base/psk_tls.hpp"
#include "cluster/frames.hpp"
#include "http/client.hpp"

namespace baton::cluster {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr std::chrono::seconds heartbeat_interval{1};
constexpr std::size_t max_queued_bytes = 2 * max_frame_bytes;

}  // namespace

class Link::State : public std::enable_shared_from_this<State> {
public:
    State(EventLoop& loop, const ClusterKey& key, Handlers handlers)
        : loop_(loop),
          credential_{"baton", key.secret},
          find_key_([this](std::string_view) { return credential_.key; }),
          handlers_(std::move(handlers)),
          heartbeat_(loop) {
        append_version(queued_);
    }

    void dial(const http::Url& url, std::string_view path) {
        call_ = http::upgrade(loop_.io(), url, std::string(path), silence_limit, [this](Result<http::Socket> socket) {
            if (socket) {
                start(std::move(*socket), asio::ssl::stream_base::client);
            } else {
                shared_from_this()->break_off({Errc::unavailable, socket.error().message});
            }
        });
    }

    void start(http::Socket socket, asio::ssl::stream_base::handshake_type side) {
        const bool dialed = side == asio::ssl::stream_base::client;
        stream_.emplace(std::move(socket), dialed ? psk_tls::new_client(credential_) : psk_tls::new_server(find_key_));
        beat();
        stream_->async_handshake(side, [self = shared_from_this()](const error_code& error) {
            if (error.category() == asio::error::get_ssl_category()) {
                self->break_off({Errc::denied, "it has another cluster key"});
            } else if (self->survives(error)) {
                self->proved_ = true;
                self->read();
                self->write();
            }
        });
    }

    void send(const Message& message) {
        if (broken_) return;
        append_frame(queued_, message);
        if (std::exchange(write_posted_, true)) return;
        loop_.post([self = shared_from_this()] {
            self->write_posted_ = false;
            self->write();
        });
    }

    void abandon() {
        abandoned_ = true;
        call_ = {};
        if (!proved_ || (queued_.empty() && writing_.empty())) close();
    }

private:
    void read() {
        stream_->async_read_some(asio::buffer(received_),
                                 [self = shared_from_this()](const error_code& error, std::size_t count) {
                                     if (self->survives(error)) self->take({self->received_.data(), count});
                                 });
    }

    void take(std::string_view bytes) {
        silent_beats_ = 0;
        parser_.feed(bytes);
        while (!abandoned_) {
            auto message = parser_.next();
            if (!message) return break_off(message.error());
            if (!*message) return read();
            handlers_.on_message(std::move(**message));
        }
    }

    void write() {
        if (queued_.size() > max_queued_bytes) break_off({Errc::unavailable, "it does not keep up with its messages"});
        if (broken_ || !proved_ || !writing_.empty()) return;
        if (queued_.empty()) {
            if (abandoned_) close();
            return;
        }
        writing_.swap(queued_);
        asio::async_write(*stream_, asio::buffer(writing_),
                          [self = shared_from_this()](const error_code& error, size_t) {
                              self->writing_.clear();
                              if (self->survives(error)) self->write();
                          });
    }

    /// Silence is counted in beats and not in time, so a process that was paused does not blame its peers.
    void beat() {
        heartbeat_.set(heartbeat_interval, [this] {
            const auto self = shared_from_this();
            if (++silent_beats_ * heartbeat_interval > silence_limit) {
                return break_off(fail(Errc::timed_out, "it was silent for {} s", silence_limit.count()).error());
            }
            if (broken_) return;
            append_heartbeat(queued_);
            write();
            beat();
        });
    }

    bool survives(const error_code& error) {
        const bool closed = error == asio::ssl::error::stream_truncated || error == asio::error::eof;
        if (error) break_off({Errc::unavailable, closed ? "it closed the connection" : error.message()});
        return !broken_;
    }

    void break_off(Error error) {
        if (broken_) return;
        close();
        if (!abandoned_) handlers_.on_broken(std::move(error));
    }

    void close() {
        broken_ = true;
        error_code ignored;
        if (stream_) std::ignore = stream_->next_layer().close(ignored);
    }

    EventLoop& loop_;
    psk_tls::Credential credential_;
    psk_tls::KeyFinder find_key_;
    Handlers handlers_;
    http::Call call_;
    std::optional<asio::ssl::stream<http::Socket>> stream_;
    Alarm heartbeat_;
    int silent_beats_ = 0;
    bool proved_ = false;
    bool broken_ = false;
    bool abandoned_ = false;

    std::array<char, 16 << 10> received_{};
    FrameParser parser_;
    std::string queued_;
    std::string writing_;
    bool write_posted_ = false;
};

Link::Link(EventLoop& loop, const ClusterKey& key, const http::Url& url, std::string_view path, Handlers handlers)
    : state_(std::make_shared<State>(loop, key, std::move(handlers))) {
    state_->dial(url, path);
}

Link::Link(EventLoop& loop, const ClusterKey& key, const Caller& caller, Handlers handlers)
    : state_(std::make_shared<State>(loop, key, std::move(handlers))) {
    state_->start(std::move(*caller), asio::ssl::stream_base::server);
}

Link::~Link() { state_->abandon(); }

void Link::send(const Message& message) { state_->send(message); }

void accept_links(http::Server& server, std::string_view path, std::function<void(const Caller&)> accept) {
    server.route_upgrade(std::string(path), [accept = std::move(accept)](http::Socket socket) {
        accept(std::make_shared<http::Socket>(std::move(socket)));
    });
}

}  // namespace baton::cluster
