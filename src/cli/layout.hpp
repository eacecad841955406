#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "cli/setup.hpp"

/// From a setup to the flags of each of its workers.
namespace baton::cli {

struct Launch {
    std::string name;
    Flags flags;
};

/// Divides this machine among all the workers. `typed` is the user's flags for each role, in the setup's order.
Result<std::vector<Launch>> lay_out_here(const Setup& setup, std::span<const Flags, 3> typed);

/// The flags of the worker that a rank runs, with its share of its machine. There may be a rank for each worker, or as
/// in TensorRT-LLM one for each device; then a worker's first rank runs it, and the others get no flags.
Result<Flags> lay_out_rank(const Setup& setup, const Flags& typed, environment::Rank rank);

/// The flags of a worker that is started by itself, as one of `servers`.
Result<Flags> lay_out_one(const Servers& servers, const Flags& typed);

}  // namespace baton::cli
