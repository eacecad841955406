// Which devices there are, and which of them holds an address.

#include "transfer/cuda/card.hpp"

namespace baton::transfer {
namespace {

using cuda::Api;

/// What the driver knows of an address. All zero if it is not the driver's.
struct Attributes {
    unsigned memory_type = 0;
    unsigned is_mapped = 0;
    int ordinal = 0;
    CUcontext context = nullptr;
    CUdeviceptr start = 0;
    std::size_t size = 0;

    [[nodiscard]] bool is_on_device() const { return memory_type == CU_MEMORYTYPE_DEVICE && is_mapped != 0; }
};

Result<Attributes> attributes_of(const std::byte* address) {
    Attributes found;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_MAPPED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_CONTEXT,
                     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, names.size()> values{&found.memory_type, &found.is_mapped,
                                           &found.ordinal,     static_cast<void*>(&found.context),
                                           &found.start,       &found.size};
    BATON_CUDA(cuPointerGetAttributes(names.size(), names.data(), values.data(), cuda::address_of(address)),
               "examine the address");
    return found;
}

}  // namespace

Result<Device*> open_device(int ordinal) { return cuda::Card::open(ordinal); }

Result<Allocation> find_allocation(std::span<std::byte> memory) {
    if (const Result<Api>& driver = Api::load(); !driver) return std::unexpected(driver.error());
    const auto refuse = [&](std::string_view reason) {
        return fail(Errc::invalid_argument, "the {} bytes at {:#x} {}", memory.size(), cuda::address_of(memory.data()),
                    reason);
    };
    BATON_LET(first, attributes_of(memory.data()));
    if (memory.empty() || !first.is_on_device()) return refuse("are not memory of a CUDA device");
    if (memory.size() > first.start + first.size - cuda::address_of(memory.data())) {
        return refuse("run past the end of their allocation");
    }
    // A range of virtual memory may be mapped only in part.
    BATON_LET(last, attributes_of(&memory.back()));
    if (!last.is_on_device()) return refuse("run past the end of what is mapped");
    BATON_LET(card, cuda::Card::open(first.ordinal));
    if (first.context != nullptr && first.context != card->context()) {
        return refuse("belong to a context other than the device's primary one");
    }
    return Allocation{card, {cuda::pointer_to(first.start), first.size}};
}

Result<std::string> describe_devices() {
    if (const Result<Api>& driver = Api::load(); !driver) return std::unexpected(driver.error());
    int version = 0;
    int count = 0;
    BATON_CUDA(cuDriverGetVersion(&version), "ask the driver");
    BATON_CUDA(cuDeviceGetCount(&count), "count the devices");
    std::string text = std::format("a driver for CUDA {}.{}", version / 1000, version % 1000 / 10);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        CUdevice device = 0;
        std::array<char, 128> name{};
        BATON_CUDA(cuDeviceGet(&device, ordinal), "find a device");
        BATON_CUDA(cuDeviceGetName(name.data(), name.size(), device), "name a device");
        text += std::format("; {}: {}", ordinal, name.data());
    }
    return text;
}

}  // namespace baton::transfer
