#include "transfer/link/device_shares.hpp"

#include <bit>

namespace baton::transfer {
namespace {

Error as_declined(const Error& error) { return {declined, error.message}; }

}  // namespace

Result<Placed> DeviceShares::place_ours(const Selection& selection, const Claim& claim) const {
    return place(selection, [&](RegionId id) -> Result<Allocation> {
        BATON_LET(region, registry_.find(id, claim));
        if (!region->on_device) return fail(Errc::invalid_argument, "region {} is not device memory", id);
        return Allocation{region->on_device->device, region->bytes};
    });
}

Result<> DeviceShares::offer(const Selection& source, bool is_known) {
    return for_each_region(source, [&](RegionId id) -> Result<> {
        if (ours_.contains(id)) return {};
        BATON_LET(region, registry_.find(id, {}));
        const DeviceRegion& part = region->on_device.value();
        if (!part.handle) return std::unexpected(part.handle.error());
        if (!is_known && (part.exposure != Exposure::allocation || !region->audience.empty())) {
            return fail(Errc::denied,
                        "the receiver of a write maps only a source that is for every peer, and has the "
                        "exposure \"allocation\"");
        }
        if (ours_.size() == wire::max_shared_regions) return fail(Errc::exhausted, "too many regions are mapped");
        writer_.add(wire::DeviceShare{part.offset, region->bytes.size(), id, 0, *part.handle});
        ours_.insert(id);
        return {};
    });
}

void DeviceShares::withdraw(RegionId region) {
    if (ours_.erase(region) > 0) writer_.add(wire::Unshare{region});
}

// Freeing and unmapping can wait for all that the device is doing, so they are deferred until the lock is released.

Result<> DeviceShares::replace_bounce_buffer(std::uint32_t slot, Device& device, std::size_t size) {
    BATON_LET(memory, device.allocate(std::max(std::bit_ceil(size), device_page_bytes)));
    BATON_LET(handle, device.export_allocation(memory.start.get()));
    BounceBuffer& buffer = bounce_buffers_[slot];
    if (buffer.device != nullptr) {
        writer_.add(wire::Unshare{wire::bounce_region(slot)});
        driver_.defer([last_use = std::move(buffer)] {});
    }
    writer_.add(wire::DeviceShare{0, memory.size, wire::bounce_region(slot), 0, handle});
    buffer = {&device, std::move(memory)};
    return {};
}

Selection DeviceShares::packed(const Selection& source, std::uint32_t slot) {
    return packed_like(source, wire::bounce_region(slot));
}

Result<Ticket> DeviceShares::pack(const Selection& source, const Placed& placed, std::uint32_t slot) {
    const std::size_t size = size_of(source).value();
    if (size > wire::max_bounce_bytes) return fail(declined, "the batch does not fit in a bounce buffer");
    const BounceBuffer& buffer = bounce_buffers_[slot];
    if (buffer.device != placed.device || buffer.memory.size < size) {
        BATON_TRY(replace_bounce_buffer(slot, *placed.device, size).transform_error(as_declined));
    }
    const Selection target = packed(source, slot);
    BATON_LET(to, place(target, [&](RegionId) { return Allocation{buffer.device, buffer.memory.bytes()}; }));
    return queue_.add(start_copy(to, placed, true));
}

Result<> DeviceShares::accept(const wire::DeviceShare& share) {
    if (theirs_.size() == wire::max_shared_regions + wire::max_batches_in_flight ||
        !theirs_.emplace(share.region, Theirs{share}).second) {
        return fail(Errc::protocol, "it shared too many regions, or one twice");
    }
    return {};
}

bool DeviceShares::has(const Selection& source) const {
    const auto is_shared = [&](RegionId id) {
        return theirs_.contains(id) ? Result<>() : std::unexpected(Error{Errc::not_found});
    };
    return for_each_region(source, is_shared).has_value();
}

Result<Allocation> DeviceShares::find_theirs(RegionId region, Device& device) {
    const auto found = theirs_.find(region);
    if (found == theirs_.end()) return fail(declined, "region {} is no longer shared", region);
    auto& [share, mappings] = found->second;
    if (!mappings.contains(&device)) mappings.emplace(&device, device.map(share.handle));
    const Result<DriverMemory>& mapping = mappings.at(&device);
    if (!mapping) return std::unexpected(as_declined(mapping.error()));
    if (share.offset > mapping->size || share.size > mapping->size - share.offset) {
        return fail(declined, "region {} is larger than its allocation", region);
    }
    return Allocation{&device, mapping->bytes().subspan(share.offset, share.size)};
}

Result<Ticket> DeviceShares::pull(const Placed& to, const Selection& source, bool is_first) {
    BATON_LET(from, place(source, [&](RegionId region) { return find_theirs(region, *to.device); }));
    return queue_.add(start_copy(to, from, is_first));
}

void DeviceShares::drop(RegionId region) {
    const auto found = theirs_.find(region);
    if (found == theirs_.end()) return;
    queue_.settle();
    driver_.defer([last_use = std::move(found->second)] {});
    theirs_.erase(found);
}

void DeviceShares::clear() {
    ours_.clear();
    if (theirs_.empty() && bounce_buffers_.empty()) return;
    driver_.defer([mappings = std::exchange(theirs_, {}), buffers = std::exchange(bounce_buffers_, {})] {});
}

}  // namespace baton::transfer
