#pragma once

#include <optional>

#include "baton/agent.hpp"
#include "measure/transfer/device_pool.hpp"
#include "measure/transfer/plan.hpp"

namespace baton::perf {

/// A pool as the CPU fills and checks it. If it lies on a device, these bytes are its copy on the host.
struct PoolView {
    std::span<std::byte> bytes;
    const DevicePool* device = nullptr;
};

/// A registered pool of the kind of memory that a plan names.
struct Pool {
    static Result<Pool> create(Agent& agent, const Plan& plan);

    [[nodiscard]] PoolView view() const {
        return device ? PoolView{device->on_host(), &*device} : PoolView{region.bytes()};
    }

    std::optional<CallerMemory> memory;
    std::optional<DevicePool> device;
    Region region;
};

}  // namespace baton::perf
