#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "baton/result.hpp"

namespace baton {

/// "host:port", or "[host]:port" for an IPv6 address.
std::string host_and_port(std::string_view host, std::uint16_t port);

/// What this machine dials to reach a listener of its own on `host`: loopback for a wildcard, or else `host` itself.
std::string local_host_for(const std::string& host);

/// An IPv4 or IPv6 address and a port.
class Address {
public:
    /// Looks up "host", "host:port" or "[host]:port". A name may take as long as DNS does.
    static Result<std::vector<Address>> resolve(std::string_view text, std::uint16_t default_port);

    /// The inverse of to_string(). It never blocks.
    static Result<Address> parse(std::string_view text);

    static Address of_socket(int socket);
    static Address of_peer(int socket);

    [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
    [[nodiscard]] socklen_t length() const;
    [[nodiscard]] int family() const { return storage_.ss_family; }
    [[nodiscard]] std::uint16_t port() const;
    [[nodiscard]] bool is_loopback() const;
    [[nodiscard]] bool is_wildcard() const;
    [[nodiscard]] std::string host() const;
    [[nodiscard]] std::string to_string() const;

    /// Where a listener bound to this address can be reached: itself, or for a wildcard each interface that is up,
    /// with loopback last.
    [[nodiscard]] std::vector<Address> reachable_at() const;

private:
    Address() = default;
    Address(const sockaddr& address, std::uint16_t port);
    static Result<std::vector<Address>> look_up(std::string_view text, std::uint16_t default_port, int flags);

    sockaddr_storage storage_{};
};

}  // namespace baton
