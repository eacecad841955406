#include "cli/model_file.hpp"

#include "base/child_process.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/pipe.hpp"

namespace baton::cli {

Result<std::optional<std::filesystem::path>> fetch(const std::vector<std::string>& arguments) {
    BATON_LET(output, Pipe::open());
    ChildProcess::Options options{.command = {environment::python(), "-P", "-m", "baton.models"},
                                  .output = output.writer()};
    options.command.append_range(arguments);
    BATON_LET(fetcher, ChildProcess::start(options));
    std::string path = output.read_line();
    if (fetcher.wait() != 0) return std::nullopt;
    return path;
}

Result<std::optional<std::filesystem::path>> find_model_file(const std::string& model) {
    std::error_code ignored;
    // A part of a split file is NAME-00002-of-00003.gguf, and must lead to the first.
    const bool may_be_part = std::filesystem::path(model).filename().string().contains("-of-");
    if (!may_be_part && std::filesystem::is_regular_file(model, ignored)) return std::filesystem::absolute(model);
    return model.empty() ? fetch({}) : fetch({"--", model});
}

Result<std::optional<std::filesystem::path>> find_projector_file(const std::string& projector) {
    std::error_code ignored;
    if (projector.empty() || std::filesystem::is_regular_file(projector, ignored)) return projector;
    return fetch({"--projector", "--", projector});
}

}  // namespace baton::cli
