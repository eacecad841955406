#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/devices.hpp"

namespace baton::cli {

/// The workers of one role that `serve` runs.
struct Crew {
    std::string role;
    std::uint32_t count = 0;
    std::vector<std::string> devices;  ///< The accelerators that they may use.
};

struct PlannedWorker {
    std::string name;
    std::string role;
    std::vector<std::string> devices;
    std::uint32_t threads = 1;
};

/// Divides a machine among workers. Crews with the same devices share them out: each worker spans as many as
/// `options.shares` has, or else an equal part, and when they run out the next worker begins again at the first. A
/// worker whose layers are all on devices takes one core, and the others divide the rest.
std::vector<PlannedWorker> plan_workers(std::span<const Crew> crews, const model::DeviceOptions& options,
                                        std::uint32_t cores);

}  // namespace baton::cli
