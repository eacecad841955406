#pragma once

#include <boost/container/flat_set.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "baton/region.hpp"
#include "transfer/device/device_region.hpp"
#include "transfer/memory/extent.hpp"
#include "transfer/memory/io_list.hpp"
#include "transfer/memory/mapping.hpp"

namespace baton::transfer {

/// Who wants to use memory, and for what.
struct Claim {
    enum class Use : std::uint8_t { own, read, write };
    Use use = Use::own;
    std::string_view grant;  ///< The name that the peer's key was made for; empty for the shared key.
};

struct LocalRegion {
    RegionId id = 0;
    std::span<std::byte> bytes;
    Access access = Access::none;
    std::string audience;            ///< The one peer that may reach it, if not empty.
    std::optional<Mapping> mapping;  ///< If the agent allocated it.
    std::optional<DeviceRegion> on_device;

    [[nodiscard]] bool visible_to(std::string_view grant) const {
        return access != Access::none && (audience.empty() || audience == grant);
    }
    [[nodiscard]] bool allows(const Claim& claim) const;
};

/// The memory that a list of extents names, and the regions that it lies in.
struct Resolved {
    IoList memory;
    boost::container::flat_set<RegionId> regions;
};

/// The error for an extent that does not fit in a region of `size` bytes.
std::unexpected<Error> outside_region(const Extent& extent, std::size_t size);

/// Fills `out` with the memory that extents name, and checks their ranges. `bytes_of(id)` gives a region's memory or
/// an error, and is asked once for each run of extents in one region.
Result<> locate_extents(std::span<const Extent> extents, IoList& out, auto bytes_of) {
    Result<> result;
    out.refill(extents.size(), [&](iovec* piece) {
        for (auto extent = extents.begin(); extent != extents.end() && result;) {
            const RegionId region = extent->region;
            const Result<std::span<std::byte>> found = bytes_of(region);
            if (!found) result = std::unexpected(found.error());
            const std::span<std::byte> bytes = found.value_or(std::span<std::byte>());
            for (; found && extent != extents.end() && extent->region == region; ++extent) {
                if (!extent->fits_in(bytes.size())) [[unlikely]] {
                    result = outside_region(*extent, bytes.size());
                    break;
                }
                piece->iov_base = bytes.data() + extent->offset;
                piece->iov_len = extent->length;
                piece += extent->length > 0 ? 1 : 0;
            }
        }
        return piece;
    });
    return result;
}

/// An agent's regions, and the one place where ids and offsets become addresses. Under the agent's lock.
class Registry {
public:
    Result<std::shared_ptr<const LocalRegion>> add(LocalRegion region);
    bool remove(RegionId id) { return regions_.erase(id) > 0; }

    [[nodiscard]] Result<const LocalRegion*> find(RegionId id, const Claim& claim) const;
    /// For a holder that may outlast the registration. The region must exist.
    [[nodiscard]] const std::shared_ptr<const LocalRegion>& share(RegionId id) const { return regions_.at(id); }

    /// Checks every extent's region, access and range, and fills `out`. Extents in a device's memory give addresses
    /// that the CPU must not touch: see Stage.
    Result<> resolve(std::span<const Extent> extents, const Claim& claim, Resolved& out) const;

    /// The same, where `add(region, bytes)` decides what each extent adds to `out.memory`.
    Result<> resolve(std::span<const Extent> extents, const Claim& claim, Resolved& out, auto add) const {
        out.memory.clear();
        out.regions.clear();
        const LocalRegion* region = nullptr;
        for (const Extent& extent : extents) {
            if (region == nullptr || region->id != extent.region) {
                BATON_LET(found, find(extent.region, claim));
                region = found;
                out.regions.insert(region->id);
            }
            if (!extent.fits_in(region->bytes.size())) return outside_region(extent, region->bytes.size());
            add(*region, region->bytes.subspan(extent.offset, extent.length));
        }
        return {};
    }

    [[nodiscard]] std::vector<RegionInfo> visible_to(std::string_view grant) const;

    /// Every device on which a region has been registered.
    [[nodiscard]] const boost::container::flat_set<Device*>& devices() const { return devices_; }

private:
    boost::container::flat_set<Device*> devices_;
    boost::unordered_flat_map<RegionId, std::shared_ptr<const LocalRegion>> regions_;
    RegionId last_id_ = 0;
};

}  // namespace baton::transfer
