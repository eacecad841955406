#include "http/support/raw_client.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <stdexcept>

namespace baton::http::testing {

RawClient::RawClient() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const timeval wait{.tv_sec = 30};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
}

void RawClient::connect(std::uint16_t port) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        throw std::runtime_error("cannot connect");
    }
}

void RawClient::send(std::string_view bytes) {
    if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
        throw std::runtime_error("cannot send");
    }
}

std::string RawClient::read_through(std::string_view marker) {
    while (!unread_.contains(marker)) {
        if (!read_more()) throw std::runtime_error("the connection ended after: " + unread_);
    }
    const std::string bytes = unread_.substr(0, unread_.find(marker) + marker.size());
    unread_.erase(0, bytes.size());
    return bytes;
}

std::string RawClient::read_to_end() {
    while (read_more()) {
    }
    return std::exchange(unread_, {});
}

bool RawClient::read_more() {
    std::array<char, 65536> buffer;
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count < 0 && errno == EAGAIN) throw std::runtime_error("nothing came after: " + unread_);
    if (count > 0) unread_.append(buffer.data(), count);
    return count > 0;
}

}  // namespace baton::http::testing
