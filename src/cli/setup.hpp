#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "cli/keys.hpp"
#include "http/url.hpp"

namespace baton::cli {

/// Where a file says something, as "FILE:LINE: KEY", for the start of a message.
using Origin = std::string;

/// The workers of one role.
struct Servers {
    std::string_view section;
    std::string_view role;
    std::uint32_t count = 0;
    std::vector<http::Url> urls;  ///< One for each, or none.
    Origin urls_origin;
    std::uint32_t span = 0;  ///< How many devices each has; 0 for an equal part.
    Origin span_origin;
    Flags flags;  ///< With those of the top level.
};

/// What a configuration file says, as flags. By default, what no file says.
struct Setup {
    Flags router;
    Flags workers;  ///< Those of the top level.
    std::string model;
    /// In the order of their ranks.
    std::array<Servers, 3> servers{
        {{"context_servers", "prefill", 1}, {"generation_servers", "decode", 1}, {"mixed_servers", "both", 0}}};
    bool has_sections = false;
    std::vector<std::string> notes;  ///< For the user, once: the keys that mean nothing here, and limits lowered.
};

inline constexpr std::uint32_t max_workers_of_a_role = 256;

/// Checks every key and value, whichever process they are for. An empty path gives the defaults.
Result<Setup> read_setup(const std::filesystem::path& file);

}  // namespace baton::cli
