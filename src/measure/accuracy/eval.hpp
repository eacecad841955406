#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "baton/result.hpp"
#include "measure/accuracy/verdict.hpp"
#include "measure/serving/load/driver.hpp"

namespace baton::measure {

/// The command line's settings. Its help says what each means.
struct EvalOptions {
    const Task* task = &mmlu;
    std::filesystem::path folder;
    ExamOptions exam;

    std::vector<std::string> urls{"http://127.0.0.1:8000"};  ///< One or two, or files of saved answers.
    std::vector<std::string> models;                         ///< None, one for all, or one for each; as are the keys.
    std::vector<std::string> api_keys;
    bool chat = false;
    std::optional<std::uint32_t> max_tokens;
    std::string extra_body = "{}";
    double timeout_s = 3600;
    Pacing pacing{.max_concurrency = 1};

    Standards standards;
    std::filesystem::path output;
};

/// `baton eval`: asks each server in turn, and prints and saves the verdict. Gives whether it passed.
Result<bool> run_eval(const EvalOptions& options);

}  // namespace baton::measure
