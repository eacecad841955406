#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "baton/result.hpp"
#include "measure/accuracy/task.hpp"

namespace baton::measure {

struct ExamOptions {
    std::uint32_t questions = UINT32_MAX;  ///< The most.
    std::uint32_t shots = 5;
    std::uint64_t seed = 0;
};

struct ExamQuestion {
    Problem problem;
    std::string prompt;
};

struct Exam {
    std::vector<ExamQuestion> questions;  ///< Never empty. Those of a subject are together, for a prefix cache's sake.
    std::size_t drawn_from = 0;
    std::size_t subjects = 0;  ///< In the sample.
};

/// A random sample with one problem of each subject, as far as `count` goes, and then each in proportion to its size.
/// It does not depend on the order of `problems`, and is part of every larger one with that seed.
Problems draw_sample(const Problems& problems, std::size_t count, std::uint64_t seed);

/// Reads the task's files in `folder`. A prompt's examples are the first of its subject's.
Result<Exam> set_exam(const Task& task, const std::filesystem::path& folder, const ExamOptions& options);

}  // namespace baton::measure
