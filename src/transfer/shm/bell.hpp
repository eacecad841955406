#pragma once

#include <deque>

#include "base/fd.hpp"

namespace baton::transfer::shm {

/// The Unix socket beside a pair of rings. It wakes the peer, carries descriptors, and closes when the peer dies.
class Bell {
public:
    /// A peer that has sent more descriptors than this which are not yet taken is cut off.
    static constexpr std::size_t max_waiting_descriptors = 256;

    explicit Bell(Fd socket) : socket_(std::move(socket)) {}

    [[nodiscard]] int socket() const { return socket_.get(); }
    [[nodiscard]] bool closed() const { return closed_; }

    void ring() const;
    [[nodiscard]] bool send_descriptor(int descriptor) const;

    /// Reads all that has arrived.
    void drain();

    /// The oldest descriptor not yet taken, if one has arrived.
    Fd take_descriptor();

private:
    Fd socket_;
    std::deque<Fd> descriptors_;
    bool closed_ = false;
};

}  // namespace baton::transfer::shm
