#include "base/address.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <memory>

#include "base/error.hpp"

namespace baton {
namespace {

const sockaddr_in& v4(const sockaddr* address) { return *reinterpret_cast<const sockaddr_in*>(address); }
const sockaddr_in6& v6(const sockaddr* address) { return *reinterpret_cast<const sockaddr_in6*>(address); }

}  // namespace

std::string host_and_port(std::string_view host, std::uint16_t port) {
    return host.contains(':') ? std::format("[{}]:{}", host, port) : std::format("{}:{}", host, port);
}

std::string local_host_for(const std::string& host) {
    if (host == "0.0.0.0") return "127.0.0.1";
    return host == "::" ? "::1" : host;
}

Address::Address(const sockaddr& address, std::uint16_t port) {
    storage_.ss_family = address.sa_family;
    std::memcpy(&storage_, &address, length());
    // Both families keep the port in the same place.
    const std::uint16_t in_network_order = htons(port);
    std::memcpy(reinterpret_cast<char*>(&storage_) + offsetof(sockaddr_in, sin_port), &in_network_order, sizeof port);
}

Result<std::vector<Address>> Address::look_up(std::string_view text, std::uint16_t default_port, int flags) {
    std::string_view host = text;
    std::uint16_t port = default_port;
    if (const auto colon = text.rfind(':'); text.contains("]:") || std::ranges::count(text, ':') == 1) {
        host = text.substr(0, colon);
        const char* end = text.data() + text.size();
        if (std::from_chars(text.data() + colon + 1, end, port) != std::from_chars_result{end, {}}) {
            return fail(Errc::invalid_argument, "\"{}\" does not end in a port from 0 to 65535", text);
        }
    }
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

    const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(std::string(host).c_str(), nullptr, &hints, &found); error != 0) {
        return fail(Errc::invalid_argument, "cannot resolve \"{}\": {}", host, gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
    std::vector<Address> addresses;
    for (; found != nullptr; found = found->ai_next) addresses.push_back(Address(*found->ai_addr, port));
    return addresses;
}

Result<std::vector<Address>> Address::resolve(std::string_view text, std::uint16_t default_port) {
    return look_up(text, default_port, 0);
}

Result<Address> Address::parse(std::string_view text) {
    BATON_LET(addresses, look_up(text, 0, AI_NUMERICHOST));
    return addresses.front();
}

Address Address::of_socket(int socket) {
    Address address;
    socklen_t size = sizeof storage_;
    getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage_), &size);
    return address;
}

Address Address::of_peer(int socket) {
    Address address;
    socklen_t size = sizeof storage_;
    getpeername(socket, reinterpret_cast<sockaddr*>(&address.storage_), &size);
    return address;
}

socklen_t Address::length() const { return family() == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in); }

std::uint16_t Address::port() const { return ntohs(family() == AF_INET6 ? v6(get()).sin6_port : v4(get()).sin_port); }

bool Address::is_loopback() const {
    if (family() == AF_INET) return ntohl(v4(get()).sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const in6_addr& address = v6(get()).sin6_addr;
    return family() == AF_INET6 && (IN6_IS_ADDR_LOOPBACK(&address) ||
                                    (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET));
}

bool Address::is_wildcard() const {
    return family() == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&v6(get()).sin6_addr) : v4(get()).sin_addr.s_addr == 0;
}

std::string Address::host() const {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(get(), length(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    return text.data();
}

std::string Address::to_string() const { return host_and_port(host(), port()); }

std::vector<Address> Address::reachable_at() const {
    ifaddrs* found = nullptr;
    if (!is_wildcard() || getifaddrs(&found) != 0) return {*this};
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(found, freeifaddrs);
    std::vector<Address> addresses;
    for (; found != nullptr; found = found->ifa_next) {
        const sockaddr* address = found->ifa_addr;
        if (address == nullptr || (found->ifa_flags & IFF_UP) == 0) continue;
        // An IPv6 wildcard takes IPv4 too. A link-local address means nothing on another host.
        const bool usable = address->sa_family == AF_INET || (address->sa_family == AF_INET6 && family() == AF_INET6 &&
                                                              !IN6_IS_ADDR_LINKLOCAL(&v6(address).sin6_addr));
        if (usable) addresses.push_back(Address(*address, port()));
    }
    std::ranges::stable_partition(addresses, [](const Address& address) { return !address.is_loopback(); });
    return addresses;
}

}  // namespace baton
