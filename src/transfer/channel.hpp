#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "baton/result.hpp"
#include "baton/spans.hpp"
#include "transfer/memory/copy.hpp"

namespace baton::transfer {

struct LocalRegion;

/// Direct puts on a channel that cannot map the peer's memory, but can store into it with a key. Bytes that are sent
/// on the channel arrive after the puts made before them.
class KeyedPuts {
public:
    /// What the peer needs to put into our region, which then stays in memory for as long as the peer could.
    virtual std::optional<std::string> make_key(const std::shared_ptr<const LocalRegion>& region) = 0;

    virtual Result<> take_key(RegionId region, std::string_view key) = 0;
    virtual void drop_key(RegionId region) = 0;
    [[nodiscard]] virtual bool has_key(RegionId region) const = 0;

    /// Needs the region's key. False if the put has to go in the stream instead.
    virtual bool put_short(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes) = 0;

protected:
    ~KeyedPuts() = default;
};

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
    /// Whether it costs a system call to look for bytes, and there has been no sign of any since the last look.
    [[nodiscard]] virtual bool seems_empty() const { return false; }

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

    /// Null unless this channel has them.
    virtual KeyedPuts* keyed_puts() { return nullptr; }
};

}  // namespace baton::transfer
