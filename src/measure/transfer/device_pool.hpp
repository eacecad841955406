#pragma once

#include "transfer/device/device.hpp"

namespace baton::perf {

/// A pool on the first device, and a copy on the host through which it is filled and checked.
class DevicePool {
public:
    static Result<DevicePool> allocate(std::size_t size);

    [[nodiscard]] std::span<std::byte> on_device() const { return on_device_.bytes(); }
    [[nodiscard]] std::span<std::byte> on_host() const { return on_host_.bytes(); }

    [[nodiscard]] Result<> upload() const { return copy(on_device_, on_host_); }
    [[nodiscard]] Result<> download() const { return copy(on_host_, on_device_); }

private:
    [[nodiscard]] Result<> copy(const transfer::DriverMemory& to, const transfer::DriverMemory& from) const;

    transfer::Device* device_ = nullptr;
    transfer::DriverMemory on_device_;
    transfer::DriverMemory on_host_;
};

}  // namespace baton::perf
