#include "transfer/device/device_region.hpp"

#include "base/error.hpp"

namespace baton::transfer {
namespace {

Result<> check_exposure(std::span<std::byte> memory, const Allocation& allocation, Access access, Exposure exposure) {
    if (exposure == Exposure::none) return fail(Errc::denied, "the source's exposure is \"none\"");
    if (exposure == Exposure::allocation) return {};
    constexpr std::string_view way_out = "; register it with the exposure \"allocation\" to allow that";
    if (access != Access::read_write) {
        return fail(Errc::denied, "a peer that mapped the source could do more than its access allows{}", way_out);
    }
    const bool has_its_pages_alone =
        (reinterpret_cast<std::uintptr_t>(memory.data()) | memory.size()) % device_page_bytes == 0;
    if (memory.size() != allocation.bytes.size() || !has_its_pages_alone) {
        return fail(Errc::denied, "a peer that mapped the source would reach other memory beside it{}", way_out);
    }
    return {};
}

}  // namespace

Result<DeviceRegion> DeviceRegion::examine(std::span<std::byte> memory, Access access, Exposure exposure) {
    BATON_LET(allocation, find_allocation(memory));
    Device& device = *allocation.device;
    std::byte* start = allocation.bytes.data();
    return DeviceRegion{
        &device, static_cast<std::uint64_t>(memory.data() - start), exposure,
        check_exposure(memory, allocation, access, exposure).and_then([&] { return device.export_allocation(start); })};
}

}  // namespace baton::transfer
