#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton::cli {

/// The path that `python -m baton.models` prints for these arguments. Nothing if it failed, and printed the cause.
Result<std::optional<std::filesystem::path>> fetch(const std::vector<std::string>& arguments);

/// The GGUF file for a MODEL argument, which is fetched or converted first if need be; the default model's if it is
/// empty. Nothing if that failed and the cause has been printed.
Result<std::optional<std::filesystem::path>> find_model_file(const std::string& model);

/// The same for --mmproj, but an empty one gives an empty path.
Result<std::optional<std::filesystem::path>> find_projector_file(const std::string& projector);

}  // namespace baton::cli
