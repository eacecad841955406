#pragma once

#include <string>
#include <vector>

#include "baton/agent.hpp"
#include "measure/transfer/measurement.hpp"

/// `baton perf`. A listener's metadata travels as one line of text in a file, where "-" is standard input or output.
namespace baton::perf {

/// Writes this side's metadata to a file that only its owner can read, and follows one run.
Result<> listen(const AgentOptions& options, const std::string& metadata_file);

/// Runs `plan` against the listener that wrote `metadata_file`.
Result<> run_against(const AgentOptions& options, const std::string& metadata_file, const Plan& plan,
                     const Reporter& report);

/// Runs `plan` against a process of its own. `listener` is a command that calls listen() with "-".
Result<> run_with_child(const AgentOptions& options, std::vector<std::string> listener, const Plan& plan,
                        const Reporter& report);

}  // namespace baton::perf
