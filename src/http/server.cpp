#include "http/server.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <unordered_map>

#include "base/error.hpp"
#include "http/connection.hpp"
#include "http/url.hpp"

namespace baton::http {
namespace {

using boost::asio::ip::tcp;
using boost::system::error_code;

constexpr Duration accept_retry_delay = std::chrono::milliseconds(50);

Result<tcp::acceptor> listen_on(boost::asio::io_context& io, const tcp::endpoint& endpoint) {
    tcp::acceptor acceptor(io);
    error_code error;
    if (!acceptor.open(endpoint.protocol(), error) && !acceptor.set_option(tcp::acceptor::reuse_address(true), error) &&
        !acceptor.bind(endpoint, error) && !acceptor.listen(tcp::acceptor::max_listen_connections, error)) {
        return acceptor;
    }
    const std::string where = Url{endpoint.address().to_string(), endpoint.port()}.authority();
    if (error == boost::system::errc::address_in_use) {
        return fail(Errc::unavailable,
                    "cannot listen on {}: the port is in use. Stop what uses it, or pick another port.", where);
    }
    if (error == boost::system::errc::address_not_available) {
        return fail(Errc::invalid_argument, "cannot listen on {}: this machine does not have that address", where);
    }
    return fail(Errc::unavailable, "cannot listen on {}: {}", where, error.message());
}

}  // namespace

class Server::Listener : public std::enable_shared_from_this<Listener> {
public:
    Listener(tcp::acceptor acceptor, ServerOptions options)
        : acceptor_(std::move(acceptor)),
          retry_timer_(acceptor_.get_executor()),
          port_(acceptor_.local_endpoint().port()) {
        site_->options = std::move(options);
        site_->is_loopback = acceptor_.local_endpoint().address().is_loopback();
    }

    Site& site() { return *site_; }
    [[nodiscard]] std::uint16_t port() const { return port_; }

    [[nodiscard]] bool is_busy() const {
        return std::ranges::any_of(connections_, [](const auto& entry) { return entry.second->is_busy(); });
    }

    void accept() {
        acceptor_.async_accept([this, self = shared_from_this()](error_code error, Socket socket) {
            if (!acceptor_.is_open()) return;
            if (error) return retry(error);
            failing_ = false;
            const auto connection = std::make_shared<Connection>(
                std::move(socket), site_, [this](Connection* closed) { connections_.erase(closed); });
            connections_.emplace(connection.get(), connection);
            connection->start();
            accept();
        });
    }

    void close() {
        error_code ignored;
        std::ignore = acceptor_.close(ignored);
        retry_timer_.cancel();
        while (!connections_.empty()) connections_.begin()->second->close();
    }

private:
    /// While descriptors have run out, accepting fails at once, so trying again without a pause would spin.
    void retry(const error_code& error) {
        if (!std::exchange(failing_, true)) spdlog::warn("port {} cannot accept for now: {}", port_, error.message());
        retry_timer_.expires_after(accept_retry_delay);
        retry_timer_.async_wait([self = shared_from_this()](error_code /*cancelled*/) {
            if (self->acceptor_.is_open()) self->accept();
        });
    }

    tcp::acceptor acceptor_;
    boost::asio::steady_timer retry_timer_;
    std::uint16_t port_;
    bool failing_ = false;
    std::shared_ptr<Site> site_ = std::make_shared<Site>();
    std::unordered_map<Connection*, std::shared_ptr<Connection>> connections_;
};

Result<std::unique_ptr<Server>> Server::bind(boost::asio::io_context& io, ServerOptions options) {
    if (options.host.empty()) return fail(Errc::invalid_argument, "the host to listen on is empty");
    if (options.api_key == "") return fail(Errc::invalid_argument, "the API key is empty");
    error_code error;
    const auto found =
        tcp::resolver(io).resolve(options.host, std::to_string(options.port), tcp::resolver::numeric_service, error);
    if (error) return fail(Errc::invalid_argument, "cannot listen on {:?}: {}", options.host, error.message());

    // Of a name's addresses an IPv4 one is preferred, since more clients reach it.
    const auto ipv4 =
        std::find_if(found.begin(), found.end(), [](auto& entry) { return entry.endpoint().address().is_v4(); });
    BATON_LET(acceptor, listen_on(io, (ipv4 != found.end() ? ipv4 : found.begin())->endpoint()));
    return std::unique_ptr<Server>(new Server(std::make_shared<Listener>(std::move(acceptor), std::move(options))));
}

Server::Server(std::shared_ptr<Listener> listener) : listener_(std::move(listener)) { listener_->accept(); }
Server::~Server() { listener_->close(); }

std::uint16_t Server::port() const { return listener_->port(); }
bool Server::is_loopback() const { return listener_->site().is_loopback; }

void Server::wind_down() { listener_->site().is_winding_down = true; }
bool Server::is_busy() const { return listener_->is_busy(); }

void Server::route(std::string method, std::string path, Handler handler, Access access) {
    listener_->site().routes.push_back({std::move(method), std::move(path), access, std::move(handler)});
}

void Server::route_upgrade(std::string path, UpgradeHandler handler) {
    listener_->site().routes.push_back({"GET", std::move(path), Access::open, std::move(handler)});
}

}  // namespace baton::http
