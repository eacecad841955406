#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <map>

#include "transfer/device/device_queue.hpp"
#include "transfer/device/selection.hpp"
#include "transfer/link/frame_writer.hpp"
#include "transfer/loop/driver.hpp"
#include "transfer/memory/registry.hpp"

namespace baton::transfer {

/// The device memory that the two ends of a connection have mapped of each other, and the copies out of it. As with
/// Shares, the receiver copies, so memory is written only by its own agent. A source that the peer may not map is
/// first packed into a bounce buffer, which it may. Under the agent's lock.
class DeviceShares {
public:
    DeviceShares(Driver& driver, const Registry& registry, DeviceQueue& queue, FrameWriter& writer)
        : driver_(driver), registry_(registry), queue_(queue), writer_(writer) {}

    /// Checks one side of a batch against our regions.
    [[nodiscard]] Result<Placed> place_ours(const Selection& selection, const Claim& claim) const;

    /// Has the peer map the regions of a placed source, or says why not. `is_known` is whether it has proved a key of
    /// ours.
    Result<> offer(const Selection& source, bool is_known);
    void withdraw(RegionId region);

    /// Starts to copy a source into a slot's bounce buffer, with which the peer has finished.
    Result<Ticket> pack(const Selection& source, const Placed& placed, std::uint32_t slot);
    /// Where it then lies.
    static Selection packed(const Selection& source, std::uint32_t slot);

    Result<> accept(const wire::DeviceShare& share);
    /// Whether the peer has shared all of a source.
    [[nodiscard]] bool has(const Selection& source) const;
    /// Starts to copy out of the peer's memory.
    Result<Ticket> pull(const Placed& to, const Selection& source, bool is_first);
    void drop(RegionId region);

    /// The queue must have been settled.
    void clear();

private:
    struct Theirs {
        wire::DeviceShare share;
        std::map<Device*, Result<DriverMemory>> mappings;  ///< Made on first use by each of our devices.
    };
    struct BounceBuffer {
        Device* device = nullptr;
        DriverMemory memory;
    };

    Result<Allocation> find_theirs(RegionId region, Device& device);
    Result<> replace_bounce_buffer(std::uint32_t slot, Device& device, std::size_t size);

    Driver& driver_;
    const Registry& registry_;
    DeviceQueue& queue_;
    FrameWriter& writer_;
    boost::unordered_flat_set<RegionId> ours_;
    boost::unordered_flat_map<RegionId, Theirs> theirs_;
    std::map<std::uint32_t, BounceBuffer> bounce_buffers_;  ///< By slot.
};

}  // namespace baton::transfer
