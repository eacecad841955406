#pragma once

#include <span>
#include <string>
#include <string_view>

namespace baton::cli {

/// "--gap-budget" gives "gap_budget".
std::string key_for_flag(std::string_view flag);

/// The known key, or group of keys, that a misspelt or misplaced one most likely means. Empty if none is near.
std::string suggest_key(std::string_view name, std::span<const std::string> known);

}  // namespace baton::cli
