#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/region.hpp"
#include "baton/transfer.hpp"
#include "baton/window.hpp"

namespace baton {

namespace transfer {
class Remote;
}  // namespace transfer

inline constexpr std::size_t max_notification_bytes = 1 << 20;
inline constexpr std::size_t max_put_short_bytes = 256;

/// Another agent, reached with its metadata. A lost connection is made again by the next call that needs it.
/// No call waits for the peer. Destroying the handle cancels its transfers. Any thread; it may outlive its agent.
class Peer {
public:
    Peer(Peer&& other) noexcept = default;
    Peer& operator=(Peer&& other) noexcept;
    ~Peer();

    [[nodiscard]] std::string name() const;

    /// The regions listed in the metadata. Ones registered since work too, given their ids.
    [[nodiscard]] std::vector<RegionInfo> regions() const;

    /// Takes newer metadata. If the peer has restarted or the key differs, transfers in flight fail and later ones use
    /// a new connection.
    Result<> update(std::string_view metadata);

    /// Copies the peer's `remote` bytes into `local`. The two lists hold equally many bytes, and may be cut
    /// differently. Every error, bad arguments included, is the transfer's outcome.
    Transfer read(SpanList local, SpanList remote, TransferOptions options = {});

    /// Copies `local` into the peer's `remote` bytes. It is done when they are all in the peer's memory.
    Transfer write(SpanList local, SpanList remote, TransferOptions options = {});

    /// Queues a message. It arrives after every earlier message and put. Errc::would_block if the queue is full.
    Result<> notify(std::string_view message);

    /// Queues a write of a few bytes, which are copied before it returns. Puts land in order, and an aligned 8-byte
    /// one lands at once, so it can be a flag for those before it. Errc::would_block if the queue is full.
    Result<> put_short(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes) {
        const transfer::Window& window = *window_->load(std::memory_order_acquire);
        if (bytes.size() <= max_put_short_bytes && window.put(region, offset, bytes)) [[likely]] {
            return {};
        }
        return queue_put(region, offset, bytes);
    }

    /// Done when every earlier message and put has reached the peer. Fails if one since the last flush was refused or
    /// lost. With nothing queued, it is a way to wait for the connection.
    Transfer flush(TransferOptions options = {});

private:
    friend class Agent;
    Peer(std::shared_ptr<transfer::Engine> engine, std::shared_ptr<transfer::Remote> remote);
    Result<> queue_put(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes);

    std::shared_ptr<transfer::Engine> engine_;
    std::shared_ptr<transfer::Remote> remote_;
    const std::atomic<const transfer::Window*>* window_;
};

}  // namespace baton
