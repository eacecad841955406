#pragma once

#include "transfer/socket_channel.hpp"

namespace baton::transfer::tcp {

/// TCP with no encryption. A connection's traffic often runs one way, so the kernel sends a bare acknowledgement from
/// inside the call that empties the socket, which is a quarter of a message's latency. So the first bytes after a pause
/// are only peeked at, and taken out of the socket once their reader has had them.
class PlainChannel final : public SocketChannel {
public:
    using SocketChannel::SocketChannel;
    PlainChannel(const PlainChannel&) = delete;
    PlainChannel& operator=(const PlainChannel&) = delete;
    /// Closing a socket that has unread bytes would reset the connection.
    ~PlainChannel() override { drop_peeked(); }

    void on_signal() override { signalled_ = true; }
    [[nodiscard]] bool seems_empty() const override { return was_empty_ && !signalled_; }
    Result<std::size_t> receive(IoList& to, Stores stores) override;
    bool prepare_to_sleep(bool to_read, bool to_write) override;

private:
    void drop_peeked();

    std::size_t peeked_ = 0;
    bool was_empty_ = false;
    bool signalled_ = false;
};

}  // namespace baton::transfer::tcp
