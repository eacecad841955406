#include "measure/transfer/pool.hpp"

#include "base/error.hpp"

namespace baton::perf {

Result<Pool> Pool::create(Agent& agent, const Plan& plan) {
    const std::size_t size = plan.workload.pool_bytes;
    if (plan.memory == "baton") {
        BATON_LET(region, agent.allocate(size, Access::read_write));
        return Pool{.region = std::move(region)};
    }
    if (plan.memory == "caller") {
        BATON_LET(memory, CallerMemory::allocate(size, !plan.small_pages));
        BATON_LET(region, agent.register_memory(memory.bytes(), Access::read_write));
        return Pool{.memory = std::move(memory), .region = std::move(region)};
    }
    BATON_LET(device, DevicePool::allocate(size));
    const Exposure exposure = plan.memory == "device" ? Exposure::allocation : Exposure::none;
    BATON_LET(region, agent.register_device_memory(device.on_device(), Access::read_write, {}, exposure));
    return Pool{.device = std::move(device), .region = std::move(region)};
}

}  // namespace baton::perf
