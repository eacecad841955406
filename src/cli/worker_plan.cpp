#include "cli/worker_plan.hpp"

#include <algorithm>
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

void share_devices(const std::vector<std::string>& devices, std::span<PlannedWorker* const> workers) {
    Dealer dealer{devices.size(), 0};
    for (const PlannedWorker* worker : workers) {
        dealer.left -= std::min(dealer.left, worker->span);
        if (worker->span == 0) ++dealer.takers;
    }
    std::size_t turn = 0;
    for (PlannedWorker* worker : workers) {
        const std::size_t span = worker->span > 0 ? worker->span : dealer.next();
        while (worker->devices.size() < std::min(span, devices.size())) {
            worker->devices.push_back(devices[turn++ % devices.size()]);
        }
    }
}

}  // namespace

void plan_workers(std::span<PlannedWorker> plan, std::uint32_t cores) {
    std::map<std::vector<std::string>, std::vector<PlannedWorker*>> sharers;
    for (PlannedWorker& worker : plan) sharers[std::exchange(worker.devices, {})].push_back(&worker);
    for (const auto& [devices, workers] : sharers) share_devices(devices, workers);

    const auto needs_cores = [](const PlannedWorker& worker) { return worker.devices.empty() || worker.keeps_layers; };
    const std::size_t takers = std::ranges::count_if(plan, needs_cores);
    Dealer dealer{cores - std::min<std::size_t>(cores, plan.size() - takers), takers};
    for (PlannedWorker& worker : plan) {
        if (needs_cores(worker)) worker.threads = dealer.next();
    }
}

}  // namespace baton::cli
