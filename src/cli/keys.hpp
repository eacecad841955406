#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "baton/result.hpp"

namespace baton::cli {

/// Flags with their values as they would be typed. Inserting leaves a flag that is already there as it is, so what is
/// inserted first overrides the rest.
using Flags = std::map<std::string, std::string>;

/// How a file gives a flag.
struct Key {
    /// With dots between its levels. By default the flag's name, with underscores.
    std::string name;
    /// From the file's value to the flag's, where they differ. An empty result leaves the flag at its default.
    Result<std::string> (*translate)(const std::string&) = nullptr;
    /// For an upper limit, the most that Baton can use. A file that allows more gets this.
    std::uint32_t most = 0;
    /// Every worker needs the same value, wherever the file gives it.
    bool alike = false;
};

struct Setting {
    std::string flag;
    Key key;
    bool for_workers = false;  ///< Or else for the router.
    bool is_list = false;
    std::function<Result<>(const std::string&)> check;  ///< Whether the flag would take this value.
};

/// Every flag that a file can give, from the declarations in serving_flags.cpp.
std::vector<Setting> declared_settings();

/// A key of TensorRT-LLM's that has no flag here.
struct ForeignKey {
    std::string_view name;
    std::string_view refusal;  ///< Why it cannot be honoured. Empty for a key that means nothing here.
    std::string_view off;      ///< The value, if any, at which it asks for nothing.
};

std::vector<ForeignKey> foreign_keys();

}  // namespace baton::cli
