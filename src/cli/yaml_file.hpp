#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton::cli {

/// A value of a YAML file, with its aliases and merge keys resolved.
struct Yaml {
    enum class Kind : std::uint8_t { null, scalar, list, map };

    Kind kind = Kind::null;
    int line = 0;     ///< From 1. In a map, that of its key.
    std::string key;  ///< In a map.
    std::string text;
    std::vector<Yaml> items;
};

/// Reads a file of one document. It refuses a key given twice, and a file that is too large or deep, however it uses
/// aliases. Errors begin with the file and line.
Result<Yaml> read_yaml(const std::filesystem::path& file);

}  // namespace baton::cli
