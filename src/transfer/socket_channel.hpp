#pragma once

#include <optional>

#include "transfer/channel.hpp"

namespace baton::transfer {

/// A stream socket as it is: the kernel gathers from, and scatters to, the callers' memory.
class SocketChannel : public Channel {
public:
    explicit SocketChannel(Fd socket) : socket_(std::move(socket)) {}

    [[nodiscard]] std::string_view path() const override { return "tcp"; }
    [[nodiscard]] int socket() const override { return socket_.get(); }
    bool send(IoList& from) override;
    Result<std::size_t> receive(IoList& to, Stores stores) override;

    Fd release() { return std::move(socket_); }

protected:
    /// As receive(), with more of recv's flags.
    Result<std::size_t> receive_with(IoList& to, int flags);

private:
    Fd socket_;
    std::optional<Error> send_error_;  ///< The kernel reports a failure once, to whichever call comes first.
};

}  // namespace baton::transfer
