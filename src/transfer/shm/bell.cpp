#include "transfer/shm/bell.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace baton::transfer::shm {
namespace {

/// A few bytes, with room for one descriptor.
struct Message {
    explicit Message(std::size_t length) : piece{bytes.data(), length} {}

    std::array<char, 64> bytes{};
    iovec piece;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{
        .msg_iov = &piece, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = CMSG_LEN(sizeof(int))};
};

}  // namespace

// If the socket is full, the peer has been rung already.
void Bell::ring() const { send(socket_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

bool Bell::send_descriptor(int descriptor) const {
    Message message(1);
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    return sendmsg(socket_.get(), &message.header, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

void Bell::drain() {
    while (!closed_) {
        Message message(sizeof Message::bytes);
        const ssize_t count = recvmsg(socket_.get(), &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (count < 0 && errno == EAGAIN) return;
        const cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&message.header) : nullptr;
        if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int))) {
            int descriptor = -1;
            std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
            descriptors_.emplace_back(descriptor);
        }
        // After a lost descriptor, the later ones would be taken for the wrong regions.
        closed_ =
            count <= 0 || (message.header.msg_flags & MSG_CTRUNC) != 0 || descriptors_.size() > max_waiting_descriptors;
    }
}

Fd Bell::take_descriptor() {
    if (descriptors_.empty()) drain();
    if (descriptors_.empty()) return {};
    Fd oldest = std::move(descriptors_.front());
    descriptors_.pop_front();
    return oldest;
}

}  // namespace baton::transfer::shm
