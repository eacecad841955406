#include "transfer/memory/registry.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace baton::transfer {
namespace {

/// The last ids are left for the wire's own use.
constexpr RegionId max_regions = device_region_bit - 256;

}  // namespace

bool LocalRegion::allows(const Claim& claim) const {
    if (claim.use == Claim::Use::own) return true;
    return visible_to(claim.grant) && access != (claim.use == Claim::Use::read ? Access::write : Access::read);
}

Result<std::shared_ptr<const LocalRegion>> Registry::add(LocalRegion region) {
    if (last_id_ == max_regions) {
        return fail(Errc::exhausted, "this agent has used every region id; register a pool once, not each buffer");
    }
    if (region.on_device) devices_.insert(region.on_device->device);
    const RegionId id = region.id = ++last_id_ | (region.on_device ? device_region_bit : 0);
    return regions_[id] = std::make_shared<const LocalRegion>(std::move(region));
}

Result<const LocalRegion*> Registry::find(RegionId id, const Claim& claim) const {
    const auto found = regions_.find(id);
    if (found == regions_.end()) return fail(Errc::not_found, "region {} is not registered", id);
    if (!found->second->allows(claim)) {
        return fail(Errc::denied, "region {} is not registered for this peer to {}", id,
                    claim.use == Claim::Use::read ? "read" : "write");
    }
    return found->second.get();
}

Result<> Registry::resolve(std::span<const Extent> extents, const Claim& claim, Resolved& out) const {
    out.regions.clear();
    return locate_extents(extents, out.memory, [&](RegionId id) {
        return find(id, claim).transform([&](const LocalRegion* region) {
            out.regions.insert(id);
            return region->bytes;
        });
    });
}

std::vector<RegionInfo> Registry::visible_to(std::string_view grant) const {
    std::vector<RegionInfo> visible;
    for (const auto& [id, region] : regions_) {
        if (region->visible_to(grant)) visible.push_back({id, region->bytes.size(), region->access});
    }
    std::ranges::sort(visible, {}, &RegionInfo::id);
    return visible;
}

std::unexpected<Error> outside_region(const Extent& extent, std::size_t size) {
    return fail(Errc::out_of_range, "{} bytes at offset {} do not fit in region {}, which has {}", extent.length,
                extent.offset, extent.region, size);
}

}  // namespace baton::transfer
