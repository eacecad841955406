#pragma once

#include <functional>
#include <span>
#include <string>

#include "transfer/device/device.hpp"

/// A caller's use of a CUDA device, by the driver's own calls. Under ctest the driver is the simulated one.
namespace baton::test {

/// Why there is no device, or nothing if there are this many.
std::string lack_of_devices(int wanted = 1);

/// A pooled allocation cannot be exported.
transfer::DriverMemory allocate_on_device(std::size_t size, bool pooled = false, int ordinal = 0);

/// Copies between any two kinds of memory, on a stream of its own, and waits for that alone.
void copy_now(void* to, const void* from, std::size_t size);

/// A stream on which a copy is queued, but cannot start until release(). Free no device memory meanwhile.
class HeldStream {
public:
    HeldStream(bool is_default, std::span<std::byte> to, const std::byte* from);
    HeldStream(const HeldStream&) = delete;
    HeldStream& operator=(const HeldStream&) = delete;
    ~HeldStream();

    [[nodiscard]] void* stream() const { return stream_; }
    /// Calls `use` with an event that follows the copy, and then destroys the event.
    void with_event(const std::function<void(void*)>& use) const;
    void release() const;

private:
    transfer::DriverMemory flag_;
    void* stream_ = nullptr;
};

}  // namespace baton::test
