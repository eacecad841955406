#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace baton::cli {

struct PlannedWorker {
    std::vector<std::string> devices;  ///< The accelerators that it may use, and then those that it gets.
    std::size_t span = 0;              ///< How many of them it wants; 0 for an equal part.
    bool keeps_layers = false;         ///< Some of its layers may stay on the processor.
    std::uint32_t threads = 1;
};

/// Divides a machine among workers. Those that may use the same devices share them out, and when they run out the next
/// worker begins again at the first. A worker whose layers are all on devices takes one core, and the others divide the
/// rest. What is spare goes to the last.
void plan_workers(std::span<PlannedWorker> plan, std::uint32_t cores);

}  // namespace baton::cli
