#pragma once

#include <boost/json/fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "measure/accuracy/exam.hpp"
#include "measure/serving/results/run.hpp"

namespace baton::measure {

/// One server's replies to an exam, in the order of its questions.
struct Sitting {
    std::string source;  ///< The server's URL, or the file in which they were saved.
    std::string model;
    std::vector<Sample> replies;
    /// If it is a Baton server. One may read prompts locally, and a comparison then says nothing about its hand-offs.
    std::optional<std::size_t> remote_prefills;
};

/// Both are percentages.
struct Standards {
    std::optional<double> reference;
    std::optional<double> min_identical;
};

struct Verdict {
    std::string text;
    std::vector<std::string> faults;  ///< Empty if it passed.
};

/// Marks one sitting or two. The last is the one on trial, and the first of two its baseline. The figures and every
/// answer go into `saved`.
Verdict judge(const Task& task, const Exam& exam, std::span<const Sitting> sittings, const Standards& standards,
              boost::json::object& saved);

}  // namespace baton::measure
