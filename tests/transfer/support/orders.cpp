#include "transfer/support/orders.hpp"

#include <sys/socket.h>

#include "base/codec.hpp"

namespace baton::test {
namespace {

void send_framed(int socket, std::string_view body) {
    const std::uint64_t size = body.size();
    for (std::string_view rest : {std::string_view(reinterpret_cast<const char*>(&size), sizeof size), body}) {
        for (ssize_t count = 0; !rest.empty() && (count = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL)) > 0;) {
            rest.remove_prefix(count);
        }
    }
}

bool receive_exactly(int socket, void* to, std::size_t size) {
    return recv(socket, to, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

template <class T>
std::optional<T> receive_framed(int socket) {
    std::uint64_t size = 0;
    if (!receive_exactly(socket, &size, sizeof size)) return std::nullopt;
    std::string body(size, '\0');
    return receive_exactly(socket, body.data(), size) ? codec::decode<T>(body) : std::nullopt;
}

}  // namespace

void send_order(int socket, const Order& order) { send_framed(socket, codec::encode(order)); }
void send_answer(int socket, const Answer& answer) { send_framed(socket, codec::encode(answer)); }
std::optional<Order> receive_order(int socket) { return receive_framed<Order>(socket); }
std::optional<Answer> receive_answer(int socket) { return receive_framed<Answer>(socket); }

}  // namespace baton::test
