#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "measure/transfer/plan.hpp"

namespace baton::perf {

/// The outcome of a test at one size. What is timed is one message, or one transfer of `blocks` blocks.
struct Measurement {
    std::string transport;
    std::string path;
    std::string operation;  ///< Empty unless it moved blocks.
    std::uint64_t size = 0;
    std::uint64_t blocks = 1;
    Timings timings;
};

using Reporter = std::function<void(const Measurement&)>;

/// One line of JSON.
std::string to_json(const Plan& plan, const Measurement& measurement);

/// The lines of a table for people.
std::string table_heading(const Plan& plan);
std::string table_row(const Measurement& measurement);

}  // namespace baton::perf
