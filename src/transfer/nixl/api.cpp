#include "transfer/nixl/api.hpp"

#include <glob.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/shared_library.hpp"

namespace baton::transfer::nixl {
namespace {

Api loaded;

/// A wheel in the running program's environment comes before the loader's own search.
std::vector<std::string> candidates() {
    if (const auto chosen = environment::nixl_library()) return {*chosen};
    const std::string pattern = environment::executable().parent_path().parent_path() /
                                "lib/python3*/site-packages/.nixl*.mesonpy.libs/libnixl_capi.so";
    glob_t found{};
    glob(pattern.c_str(), 0, nullptr, &found);
    std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    files.emplace_back("libnixl_capi.so");
    return files;
}

}  // namespace

Result<std::string> load() {
    BATON_LET(library, SharedLibrary::open(candidates()));
#define BATON_FIND(name, ...) library.find(loaded.name, "nixl_capi_" #name);
    BATON_NIXL_CALLS(BATON_FIND)
#undef BATON_FIND
    BATON_TRY(library.complete());
    // This loads the plug-in, and opens no device.
    BATON_TRY(create_agent());
    return std::format("NIXL's {} plug-in, through staging buffers", plugin);
}

const Api& api() { return loaded; }

Result<> checked(Status status, std::string_view action) {
    if (status >= Status::done) return {};
    return fail(Errc::unavailable, "NIXL cannot {}; its log says why", action);
}

Result<Bare> create_agent() {
    Bare bare;
    const AgentConfig config;
    const std::string name = "baton-" + random_id();
    BATON_TRY(checked(api().create_configured_agent(name.c_str(), &config, std::out_ptr(bare.agent)), "start"));
    Owned<MemoryKinds> kinds(nullptr, api().destroy_mem_list);
    BATON_TRY(checked(api().get_plugin_params(bare.agent.get(), plugin, std::out_ptr(kinds), std::out_ptr(bare.params)),
                      std::format("load its {} plug-in", plugin)));
    return bare;
}

}  // namespace baton::transfer::nixl
