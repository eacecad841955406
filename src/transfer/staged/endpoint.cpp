#include "transfer/staged/endpoint.hpp"

#include "base/environment.hpp"

namespace baton::transfer::staged {

std::vector<Setting> ucx_settings(bool loopback) {
    std::vector<Setting> settings{
        // A silent host must not block the agent.
        {"TCP_CONN_NB", "y"},
        // Or an endpoint that survives its peer's death uses no shared memory.
        {"MM_ERROR_HANDLING", "y"},
        // Or such an endpoint emulates puts over TCP, and UCX 1.22 aborts if it cannot acknowledge one of those.
        {"RNDV_THRESH", "inf"},
    };
    if (loopback) settings.push_back({"NET_DEVICES", "lo"});
    std::erase_if(settings, [](const Setting& setting) { return environment::sets_for_ucx(setting.name); });
    return settings;
}

}  // namespace baton::transfer::staged
