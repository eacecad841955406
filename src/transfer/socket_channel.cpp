#include "transfer/socket_channel.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/error.hpp"

namespace baton::transfer {
namespace {

msghdr message_of(IoList& list) {
    return {.msg_iov = list.pieces().data(), .msg_iovlen = std::min<std::size_t>(list.pieces().size(), IOV_MAX)};
}

}  // namespace

bool SocketChannel::send(IoList& from) {
    if (from.empty()) return false;
    const msghdr message = message_of(from);
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    const ssize_t count = message.msg_iovlen == 1 ? ::send(socket(), message.msg_iov->iov_base, from.bytes(), flags)
                                                  : sendmsg(socket(), &message, flags);
    if (count > 0) {
        from.consume(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN && !send_error_) {
        send_error_ = fail_errno("cannot send").error();
        // Nothing can follow the lost bytes. The peer's last words can still be read, and then the end.
        shutdown(socket(), SHUT_RDWR);
    }
    return count > 0;
}

Result<std::size_t> SocketChannel::receive(IoList& to, Stores /*stores*/) { return receive_with(to, 0); }

Result<std::size_t> SocketChannel::receive_with(IoList& to, int flags) {
    flags |= MSG_DONTWAIT;
    msghdr message = message_of(to);
    const ssize_t count = message.msg_iovlen == 1 ? recv(socket(), message.msg_iov->iov_base, to.bytes(), flags)
                                                  : recvmsg(socket(), &message, flags);
    if (count > 0) {
        to.consume(static_cast<std::size_t>(count));
        return count;
    }
    if (send_error_) return std::unexpected(*send_error_);
    if (count == 0) return fail(Errc::unavailable, "it closed the connection");
    if (errno == EAGAIN) return 0;
    return fail_errno("cannot receive");
}

}  // namespace baton::transfer
