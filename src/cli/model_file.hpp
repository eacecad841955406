#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "baton/result.hpp"

namespace baton::cli {

/// The GGUF file for a MODEL argument, which is fetched or converted first if need be; the default model's if it is
/// empty. Nothing if that failed and the cause has been printed.
Result<std::optional<std::filesystem::path>> find_model_file(const std::string& model);

}  // namespace baton::cli
