#include "model/llguidance.hpp"

#include <boost/json/parse.hpp>

#include "base/error.hpp"
#include "base/shared_library.hpp"

namespace baton::model::llguidance {

constexpr std::string_view script =
#include "grammars_script.inc"
    ;

Result<Library> load(const SandboxOptions& options) {
    const auto cannot_load = [](const Error& error) {
        return Error{Errc::internal, "cannot load llguidance: " + error.message};
    };
    BATON_LET(answer, Sandbox("llguidance", script, "locate", {}, options).ask(nullptr));
    const boost::json::value paths = boost::json::parse(answer);
    const auto open = [&](std::size_t which, int mode) {
        return SharedLibrary::open({std::string(paths.at(which).as_string())}, mode).transform_error(cannot_load);
    };
    BATON_TRY(open(0, RTLD_LAZY | RTLD_GLOBAL));
    BATON_LET(file, open(1, RTLD_LAZY));

    Library library{};
    file.find(library.new_tokenizer_v2, "llg_new_tokenizer_v2");
    file.find(library.free_tokenizer, "llg_free_tokenizer");
    file.find(library.constraint_init_set_defaults, "llg_constraint_init_set_defaults");
    file.find(library.new_matcher, "llg_new_matcher");
    file.find(library.clone_matcher, "llg_clone_matcher");
    file.find(library.free_matcher, "llg_free_matcher");
    file.find(library.matcher_get_error, "llg_matcher_get_error");
    file.find(library.matcher_compute_mask, "llg_matcher_compute_mask");
    file.find(library.matcher_get_mask, "llg_matcher_get_mask");
    file.find(library.matcher_consume_token, "llg_matcher_consume_token");
    BATON_TRY(file.complete().transform_error(cannot_load));
    return library;
}

}  // namespace baton::model::llguidance
