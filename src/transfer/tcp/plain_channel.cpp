#include "transfer/tcp/plain_channel.hpp"

#include <sys/socket.h>

#include <array>

namespace baton::transfer::tcp {
namespace {

/// Room for frames. A payload's memory is larger or in pieces, and nobody waits for just its first bytes.
constexpr std::size_t most_peeked_bytes = 16 << 10;

}  // namespace

Result<std::size_t> PlainChannel::receive(IoList& to, Stores /*stores*/) {
    drop_peeked();
    const bool peeks = was_empty_ && to.pieces().size() == 1 && to.bytes() <= most_peeked_bytes;
    auto count = receive_with(to, peeks ? MSG_PEEK : 0);
    was_empty_ = count == 0;
    signalled_ = false;
    if (peeks) peeked_ = count.value_or(0);
    return count;
}

bool PlainChannel::prepare_to_sleep(bool /*to_read*/, bool /*to_write*/) {
    drop_peeked();
    return true;
}

/// Bytes that have been peeked at are in the socket, so this fails only if the connection has, and with it what
/// follows.
void PlainChannel::drop_peeked() {
    std::array<char, most_peeked_bytes> unused;
    while (peeked_ > 0) {
        const ssize_t count = recv(socket(), unused.data(), peeked_, MSG_DONTWAIT);
        peeked_ = count > 0 ? peeked_ - count : 0;
    }
}

}  // namespace baton::transfer::tcp
