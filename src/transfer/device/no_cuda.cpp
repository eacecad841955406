// In place of the folder `cuda`, for a build without it.

#include "base/error.hpp"
#include "transfer/device/device.hpp"

namespace baton::transfer {
namespace {

std::unexpected<Error> not_built() {
    return fail(Errc::unavailable, "this build has no CUDA; build again where CMake finds cuda.h, and clang or nvcc");
}

}  // namespace

Result<Device*> open_device(int /*ordinal*/) { return not_built(); }
Result<Allocation> find_allocation(std::span<std::byte> /*memory*/) { return not_built(); }
Result<std::string> describe_devices() { return not_built(); }

}  // namespace baton::transfer
