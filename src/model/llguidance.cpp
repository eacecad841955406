#include "model/llguidance.hpp"

#include <dlfcn.h>

#include <boost/json/parse.hpp>

#include "base/error.hpp"

namespace baton::model::llguidance {

constexpr std::string_view script =
#include "grammars_script.inc"
    ;

Result<Library> load(const SandboxOptions& options) {
    const auto cannot_load = [] { return fail(Errc::internal, "cannot load llguidance: {}", dlerror()); };
    BATON_LET(answer, Sandbox("llguidance", script, "locate", {}, options).ask(nullptr));
    const boost::json::value paths = boost::json::parse(answer);
    if (dlopen(paths.at(0).as_string().c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) return cannot_load();
    void* handle = dlopen(paths.at(1).as_string().c_str(), RTLD_LAZY);
    if (handle == nullptr) return cannot_load();

    Library library{};
    const auto find = [&]<class Function>(Function& function, const char* name) {
        function = reinterpret_cast<Function>(dlsym(handle, name));
        return function != nullptr;
    };
    const bool found =
        find(library.new_tokenizer_v2, "llg_new_tokenizer_v2") && find(library.free_tokenizer, "llg_free_tokenizer") &&
        find(library.constraint_init_set_defaults, "llg_constraint_init_set_defaults") &&
        find(library.new_matcher, "llg_new_matcher") && find(library.clone_matcher, "llg_clone_matcher") &&
        find(library.free_matcher, "llg_free_matcher") && find(library.matcher_get_error, "llg_matcher_get_error") &&
        find(library.matcher_compute_mask, "llg_matcher_compute_mask") &&
        find(library.matcher_get_mask, "llg_matcher_get_mask") &&
        find(library.matcher_consume_token, "llg_matcher_consume_token");
    if (!found) return cannot_load();
    return library;
}

}  // namespace baton::model::llguidance
