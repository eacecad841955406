#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton::measure {

struct CompareOptions {
    std::filesystem::path baseline;
    std::filesystem::path candidate;
    std::string tolerance = "5%";
    std::vector<std::string> keys;  ///< Empty for every figure that is better high or better low.
};

struct Comparison {
    std::string table;
    int regressions = 0;
};

/// Compares two saved runs, which may also be from TensorRT-LLM's or vLLM's script.
Result<Comparison> compare(const CompareOptions& options);

}  // namespace baton::measure
