#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/error.hpp"
#include "baton/peer.hpp"
#include "transfer/device/device.hpp"
#include "transfer/memory/extent.hpp"

/// The frames on a connection, which docs/wire-format.md describes. Each is a Header, one of the structs below, and a
/// tail. None has padding.
namespace baton::transfer::wire {

inline constexpr std::uint16_t version = 1;

/// A transfer crosses in segments. They bound what a peer can make us hold, and the wait behind a cancelled transfer.
inline constexpr std::uint32_t max_segment_bytes = 1 << 20;
inline constexpr std::size_t max_segment_extents = 1024;
inline constexpr std::size_t max_reads_in_flight = 256;
inline constexpr std::size_t max_shared_regions = 4096;
inline constexpr std::size_t max_body_bytes = max_notification_bytes + 64;

/// Each batch between devices has a slot, and each slot may have a bounce buffer. Their ids are ones that no agent
/// gives out.
inline constexpr std::uint32_t max_batches_in_flight = 4;
inline constexpr std::uint32_t max_bounce_bytes = 16 << 20;
constexpr RegionId bounce_region(std::uint32_t slot) { return ~slot; }

/// Counts an agent's fences. A write carries the count that its sender knew when it was posted.
using Epoch = std::uint32_t;
inline constexpr Epoch never_fenced = ~Epoch{0};

enum class Kind : std::uint32_t {
    write = 1,
    read,
    put,
    notify,
    flush,
    data,
    read_end,
    outcome,
    fenced,
    share,
    unshare,
    device_read,
    device_write,
    device_done,
    device_share
};

struct Header {
    Kind kind;
    std::uint32_t body_bytes;
};

// From the dialer.

/// Tail: `targets` extents, then the extents of the source if it is shared. Otherwise the bytes follow the frame.
struct Write {
    static constexpr Kind kind = Kind::write;
    std::uint64_t operation;
    Epoch epoch;
    std::uint16_t targets;
    std::uint16_t last;
};

/// Tail: extents. Answered in order, by Data if it is allowed and then by ReadEnd.
struct Read {
    static constexpr Kind kind = Kind::read;
    std::uint32_t extents;
};

/// Tail: the bytes.
struct Put {
    static constexpr Kind kind = Kind::put;
    std::uint64_t offset;
    RegionId region;
    Epoch epoch;
};

/// Tail: messages, each a 32-bit length and its bytes.
struct Notify {
    static constexpr Kind kind = Kind::notify;
    Epoch epoch;
};

struct Flush {
    static constexpr Kind kind = Kind::flush;
    std::uint64_t operation;
};

/// Tail: a Selection. Like DeviceWrite, it is answered in order by DeviceDone.
struct DeviceRead {
    static constexpr Kind kind = Kind::device_read;
    std::uint32_t slot;
};

/// Tail: the Selection of the target, then that of the source.
struct DeviceWrite {
    static constexpr Kind kind = Kind::device_write;
    Epoch epoch;
    std::uint32_t first;  ///< Of its transfer, so it must wait for all that came before.
};

// From the listener. A status is 0 for success, or else an Errc plus one, with its message as the tail.

/// Tail: the extents of the source if it is shared. Otherwise the bytes follow the frame.
struct Data {
    static constexpr Kind kind = Kind::data;
    std::uint32_t bytes;
};

struct ReadEnd {
    static constexpr Kind kind = Kind::read_end;
    std::uint32_t status;
};

/// Answers a flush, the last segment of a write, and any segment that is refused.
struct Outcome {
    static constexpr Kind kind = Kind::outcome;
    std::uint64_t operation;
    std::uint64_t status;
};

struct Fenced {
    static constexpr Kind kind = Kind::fenced;
    Epoch epoch;
};

/// A write has landed, or a read may copy. If that is out of the bounce buffer, the tail says why.
struct DeviceDone {
    static constexpr Kind kind = Kind::device_done;
    std::uint32_t status;
    std::uint32_t bounced;
};

// From either. A region's descriptor is passed just before its Share.

struct Share {
    static constexpr Kind kind = Kind::share;
    RegionId region;
    std::uint32_t writable;
};

/// The region is `size` bytes at `offset` in the allocation that `handle` names.
struct DeviceShare {
    static constexpr Kind kind = Kind::device_share;
    std::uint64_t offset;
    std::uint64_t size;
    RegionId region;
    std::uint32_t unused;
    IpcHandle handle;
};

struct Unshare {
    static constexpr Kind kind = Kind::unshare;
    RegionId region;
};

/// A frame as received. The body lasts until the next one is read.
struct Frame {
    Kind kind;
    std::string_view body;
};

inline std::string_view bytes_of(std::span<const Extent> extents) {
    return {reinterpret_cast<const char*>(extents.data()), extents.size_bytes()};
}

/// The extents' total length, if `bytes` is a whole number of them within a segment's limits.
std::optional<std::uint32_t> parse_extents(std::string_view bytes, Extents& out);

inline Result<> check_message(std::string_view message) {
    if (message.size() <= max_notification_bytes) return {};
    return fail(Errc::invalid_argument, "a notification has {} bytes, and the limit is {}", message.size(),
                max_notification_bytes);
}

inline std::uint32_t status_of(const Result<>& result) {
    return result ? 0 : static_cast<std::uint32_t>(result.error().code) + 1;
}
inline std::string_view message_of(const Result<>& result) {
    return result ? std::string_view() : std::string_view(result.error().message);
}

/// The inverse of those two. The peer's text is cut short and made printable.
Result<> result_of(std::uint64_t status, std::string_view message);

}  // namespace baton::transfer::wire
