#include "transfer/tcp/transport.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>

#include "base/address.hpp"
#include "base/error.hpp"
#include "transfer/tcp/plain_channel.hpp"

namespace baton::transfer::tcp {
namespace {

void set_option(const Fd& socket, int level, int name, int value) {
    setsockopt(socket.get(), level, name, &value, sizeof value);
}

/// Accepted sockets inherit these options from their listener.
Result<Fd> open_socket(const Address& address) {
    Fd socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket) return fail_errno("cannot open a socket for " + address.host());
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    // A peer whose host has vanished is forgotten after half a minute, idle or not.
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 15);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 30'000);
    // Pacing, which BBR turns on, only holds back a path that has no wire.
    if (address.is_loopback()) setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
    return socket;
}

Result<Fd> listen_on(const Address& address) {
    BATON_LET(socket, open_socket(address));
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.family() == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(socket.get(), address.get(), address.length()) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
        return fail_errno("cannot listen for transfers on " + address.to_string());
    }
    return std::move(socket);
}

class Tcp final : public Transport {
public:
    [[nodiscard]] std::string_view name() const override { return "tcp"; }
    [[nodiscard]] Capabilities capabilities() const override { return {}; }

    [[nodiscard]] std::vector<TransportStatus> probe() const override {
        const auto status = [&](const char* name, const char* host, const char* works, const char* remedy) {
            const auto listening = listen({.host = host});
            return TransportStatus{name, listening.has_value(), listening ? works : listening.error().message + remedy};
        };
        return {status("tcp", "127.0.0.1", "scatter and gather, under TLS 1.3 between hosts",
                       "; bring the loopback interface up"),
                status("tcp-ipv6", "::1", "IPv6 addresses work", "; set net.ipv6.conf.all.disable_ipv6 to 0")};
    }

    [[nodiscard]] Result<Listening> listen(const AgentOptions& options) const override {
        BATON_LET(candidates, Address::resolve(options.host, options.port));
        BATON_LET(socket, listen_on(candidates.front()));
        const Address bound = Address::of_socket(socket.get());
        Listening listening{std::move(socket), {}, bound.is_loopback()};
        const auto offer = [&](const std::vector<Address>& addresses) {
            for (const Address& address : addresses) listening.addresses.push_back(address.to_string());
        };
        for (const std::string& advertised : options.advertise) {
            BATON_LET(addresses, Address::resolve(advertised, bound.port()));
            offer(addresses);
        }
        if (options.advertise.empty()) offer(bound.reachable_at());
        return listening;
    }

    [[nodiscard]] Result<Fd> dial(const std::string& text) const override {
        BATON_LET(address, Address::parse(text));
        BATON_LET(socket, open_socket(address));
        if (connect(socket.get(), address.get(), address.length()) != 0 && errno != EINPROGRESS) {
            return fail_errno("cannot connect");
        }
        return std::move(socket);
    }

    [[nodiscard]] bool needs_encryption(int socket, Encryption policy) const override {
        if (policy == Encryption::between_hosts) return !Address::of_peer(socket).is_loopback();
        return policy != Encryption::never;
    }

    [[nodiscard]] Result<std::unique_ptr<Channel>> open(std::unique_ptr<TlsChannel> session,
                                                        Side /*side*/) const override {
        return std::make_unique<PlainChannel>(session->release());
    }
};

}  // namespace

const Transport& transport() {
    static const Tcp instance;
    return instance;
}

}  // namespace baton::transfer::tcp
