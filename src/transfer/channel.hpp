#pragma once

#include <cstddef>
#include <string_view>

#include "base/fd.hpp"
#include "baton/result.hpp"
#include "transfer/memory/copy.hpp"

namespace baton::transfer {

/// An ordered stream of bytes to one authenticated peer. No call blocks, and none keeps a pointer into the memory
/// that it is given: that is what lets a transfer be cancelled at any moment. Under the agent's lock.
class Channel {
public:
    virtual ~Channel() = default;

    /// The name that telemetry gives to bytes sent this way.
    [[nodiscard]] virtual std::string_view path() const = 0;

    /// The socket to watch while asleep.
    [[nodiscard]] virtual int socket() const = 0;
    virtual void on_signal() {}

    /// Sends what there is room for and consumes it from the list. Says whether anything moved, which may also be
    /// earlier bytes that the channel had buffered. A broken channel sends nothing, and receive() says why.
    virtual bool send(IoList& from) = 0;

    /// Fills the list with what has arrived, consumes that much of it, and returns how much.
    virtual Result<std::size_t> receive(IoList& to, Stores stores) = 0;

    /// Makes sure that the socket is signalled when there is something to read, or room to write, as wanted.
    /// False if there is already.
    virtual bool prepare_to_sleep(bool /*to_read*/, bool /*to_write*/) { return true; }

    /// Passes a descriptor to the peer, if this channel can. It is there before any byte sent after it.
    virtual bool send_descriptor(int /*descriptor*/) { return false; }
    virtual Fd take_descriptor() { return {}; }
};

}  // namespace baton::transfer
