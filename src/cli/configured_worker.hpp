#pragma once

#include <filesystem>

#include "cli/keys.hpp"

namespace baton::cli {

/// Replaces this process with the `baton worker` that the file, the user's flags and this process's rank describe. It
/// returns only on an error, or for a rank that has nothing to do.
///
/// Choosing devices loads libraries that read their thread counts once, so the worker needs a fresh start.
Result<> become_worker(const std::filesystem::path& file, Flags typed);

}  // namespace baton::cli
