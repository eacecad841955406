#include "transfer/staged/endpoint.hpp"

#include "base/environment.hpp"

namespace baton::transfer::staged {

std::vector<Setting> ucx_settings(bool loopback) {
    std::vector<Setting> settings{
        // A silent host must not block the agent.
        {"TCP_CONN_NB", "y"},
        // Or puts over TCP are emulated, and UCX 1.22 aborts if it cannot acknowledge one of those.
        {"RNDV_THRESH", "inf"},
        // It also aborts if a peer dies while cross-process copies to it are queued.
        {"TLS", "^sm"},
    };
    if (loopback) settings.push_back({"NET_DEVICES", "lo"});
    std::erase_if(settings, [](const Setting& setting) { return environment::sets_for_ucx(setting.name); });
    return settings;
}

}  // namespace baton::transfer::staged
