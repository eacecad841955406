#pragma once

#include "baton/region.hpp"
#include "transfer/device/device.hpp"

namespace baton::transfer {

/// What a region in a device's memory has besides its addresses.
struct DeviceRegion {
    static Result<DeviceRegion> examine(std::span<std::byte> memory, Access access, Exposure exposure);

    Device* device = nullptr;
    std::uint64_t offset = 0;  ///< In its allocation.
    Exposure exposure = Exposure::none;
    Result<IpcHandle> handle;  ///< The allocation's, or else why no peer may map it.
};

}  // namespace baton::transfer
