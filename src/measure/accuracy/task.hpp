#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "baton/result.hpp"

namespace baton::measure {

/// A row of a data set. Its prompt is its subject's preamble and then `text`.
struct Problem {
    std::string subject;   ///< Empty in a data set that has none.
    std::string text;      ///< Ends where the answer begins.
    std::string solution;  ///< What follows `text` when it is an example.
    std::string expected;  ///< As Task::read_answer gives it.

    bool operator==(const Problem&) const = default;
};

using Problems = std::vector<Problem>;

/// How a data set is read, asked and marked.
struct Task {
    std::string_view name;
    std::string_view repository;  ///< On the hub.
    std::string_view subset;      ///< The folder there that has all of it.
    std::string_view example_split;
    std::uint32_t max_tokens;
    std::string_view stop;  ///< Empty for none.

    /// Reads "test" or the example split. The result is not empty.
    Result<Problems> (*read)(const std::filesystem::path& folder, std::string_view split);
    std::string (*heading)(std::string_view subject);
    /// Empty if the text gives none.
    std::string (*read_answer)(std::string_view text);
};

extern const Task mmlu;
extern const Task gsm8k;

}  // namespace baton::measure
