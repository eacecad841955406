#include "cli/worker_plan.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <utility>

namespace baton::cli {
namespace {

/// Deals a whole out in nearly equal parts of at least one. What is spare goes to the last.
struct Dealer {
    std::size_t left = 0;
    std::size_t takers = 0;

    std::size_t next() {
        const std::size_t part = left / takers--;
        left -= part;
        return std::max<std::size_t>(part, 1);
    }
};

void share_devices(const std::vector<std::string>& devices, std::span<PlannedWorker* const> workers,
                   const model::DeviceOptions& options) {
    Dealer dealer{devices.size(), workers.size()};
    std::size_t turn = 0;
    for (PlannedWorker* worker : workers) {
        std::size_t span = options.shares.empty() ? dealer.next() : options.shares.size();
        if (options.split_mode == model::SplitMode::none) span = 1;
        while (worker->devices.size() < std::min(span, devices.size())) {
            worker->devices.push_back(devices[turn++ % devices.size()]);
        }
    }
}

}  // namespace

std::vector<PlannedWorker> plan_workers(std::span<const Crew> crews, const model::DeviceOptions& options,
                                        std::uint32_t cores) {
    std::vector<PlannedWorker> plan;
    for (const Crew& crew : crews) {
        for (std::uint32_t i = 0; i < crew.count; ++i) {
            plan.push_back({std::format("{}-{}", crew.role, i), crew.role, crew.devices});
        }
    }

    std::map<std::vector<std::string>, std::vector<PlannedWorker*>> sharers;
    for (PlannedWorker& worker : plan) sharers[std::exchange(worker.devices, {})].push_back(&worker);
    for (const auto& [devices, workers] : sharers) share_devices(devices, workers, options);

    const auto needs_cores = [&](const PlannedWorker& worker) { return worker.devices.empty() || options.layers; };
    const std::size_t takers = std::ranges::count_if(plan, needs_cores);
    Dealer dealer{cores - std::min<std::size_t>(cores, plan.size() - takers), takers};
    for (PlannedWorker& worker : plan) {
        if (needs_cores(worker)) worker.threads = dealer.next();
    }
    return plan;
}

}  // namespace baton::cli
