#pragma once

#include <boost/container/small_vector.hpp>

#include "transfer/device/device_queue.hpp"
#include "transfer/memory/registry.hpp"

namespace baton::transfer {

/// How many segments of a link may be on their way between a device and pinned memory, in each direction.
inline constexpr std::size_t staging_depth = 8;

/// A segment that crosses a connection as bytes, though some or all of it lies in device memory. Pinned memory stands
/// in for that part. Under the agent's lock.
class Stage {
public:
    static bool is_needed(std::span<const Extent> extents, const Registry& registry) {
        return !registry.devices().empty() && std::ranges::any_of(extents, is_device_region, &Extent::region);
    }

    /// Checks the extents as Registry::resolve does.
    static Result<Stage> create(std::span<const Extent> extents, const Claim& claim, const Registry& registry);

    /// As create(), and starts to fill the pinned memory.
    static Result<Stage> gather(std::span<const Extent> extents, const Claim& claim, const Registry& registry,
                                DeviceQueue& queue);
    [[nodiscard]] Ticket gathered() const { return gathered_; }

    /// Starts to copy the pinned memory to where it belongs.
    Result<Ticket> scatter(DeviceQueue& queue) const;

    /// The segment as memory that the CPU can use, for as long as this lasts.
    Resolved& resolved() { return resolved_; }

private:
    struct Part {
        Device* device = nullptr;
        IoList on_device;
        IoList pinned;
    };

    Part& part_on(Device* device);
    Result<Ticket> copy(IoList Part::* to, IoList Part::* from, DeviceQueue& queue) const;

    Resolved resolved_;
    DriverMemory pinned_;
    boost::container::small_vector<Part, 1> parts_;
    Ticket gathered_ = 0;
};

}  // namespace baton::transfer
