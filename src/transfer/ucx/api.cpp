#if __has_include(<ucp/api/ucp.h>)

#include "transfer/ucx/api.hpp"

#include <array>
#include <mutex>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "transfer/staged/endpoint.hpp"

namespace baton::transfer::ucx {
namespace {

constexpr std::pair<unsigned, unsigned> oldest_version{1, 19};

Api loaded;

Result<ucp_context_h> create_context(bool loopback) {
    ucp_config_t* config = nullptr;
    BATON_TRY(checked(api().ucp_config_read(nullptr, nullptr, &config), "read its settings"));
    const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> owner(config, api().ucp_config_release);
    for (const auto& [name, value] : staged::ucx_settings(loopback)) {
        BATON_TRY(checked(api().ucp_config_modify(config, name.c_str(), value.c_str()), "set " + name));
    }
    const ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                              .features = UCP_FEATURE_RMA | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
                              .mt_workers_shared = 1};
    ucp_context_h made = nullptr;
    // Given the headers' version, an older library that will do warns that it is incompatible.
    BATON_TRY(checked(api().ucp_init_version(oldest_version.first, oldest_version.second, &params, config, &made),
                      "start (see UCX_TLS and UCX_NET_DEVICES)"));
    return made;
}

}  // namespace

Result<std::string> load() {
    BATON_LET(library, SharedLibrary::open({environment::ucx_library().value_or("libucp.so.0")}));
#define BATON_FIND(name) library.find(loaded.name, #name);
    BATON_UCX_CALLS(BATON_FIND)
#undef BATON_FIND
    BATON_TRY(library.complete());
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    loaded.ucp_get_version(&major, &minor, &release);
    if (std::pair(major, minor) < oldest_version) return fail(Errc::unavailable, "it is version {}.{}", major, minor);
    return std::format("UCX {}.{}.{}, through staging buffers", major, minor, release);
}

const Api& api() { return loaded; }

Result<> checked(ucs_status_t status, std::string_view action) {
    if (status == UCS_OK) return {};
    return fail(status == UCS_ERR_NO_MEMORY ? Errc::exhausted : Errc::unavailable, "UCX cannot {}: {}", action,
                api().ucs_status_string(status));
}

Result<ucp_context_h> context(bool loopback) {
    static std::mutex mutex;
    static std::array<ucp_context_h, 2> contexts{};
    const std::scoped_lock lock(mutex);
    ucp_context_h& wanted = contexts[loopback ? 1 : 0];
    if (wanted != nullptr) return wanted;
    return create_context(loopback).transform([&](ucp_context_h made) { return wanted = made; });
}

}  // namespace baton::transfer::ucx

#endif
