// Replays a Mooncake trace through the real scheduling code in simulation, under each routing policy, and compares the
// prompt tokens computed with what one shared cache would leave.
//
//     replay_trace TRACE.jsonl

#include <algorithm>
#include <print>

#include "measure/serving/workload/trace.hpp"
#include "scheduling/simulation/cluster.hpp"

namespace {

using namespace baton;

/// Lengths are scaled down, and the pretended hardware slowed to match, so that the replay takes seconds.
constexpr double length_scale = 1.0 / 16;

std::vector<simulation::Arrival> arrivals_of(measure::Trace trace) {
    measure::scale_lengths(trace, length_scale, length_scale);
    std::vector<simulation::Arrival> arrivals;
    for (const measure::TraceRequest& request : trace) {
        arrivals.push_back({request.arrival_s, measure::tokens_of(request.prompt), request.output_tokens});
    }
    return arrivals;
}

std::uint64_t computed_with_one_cache(const std::vector<simulation::Arrival>& arrivals) {
    scheduling::PrefixCache cache(SIZE_MAX, true);
    for (const simulation::Arrival& arrival : arrivals) {
        cache.insert("", std::span(arrival.prompt).first(arrival.prompt.size() - 1), 0);
    }
    return cache.tokens();
}

simulation::Scenario scenario(scheduling::Routing routing, double prefill_tokens_per_second) {
    simulation::Scenario made{.prefill_workers = 8, .decode_workers = 8, .routing = routing};
    made.capacity.context_tokens = 16384;
    made.capacity.kv_tokens = 131072;
    made.capacity.prefix_cache_bytes = SIZE_MAX;
    made.capacity.gap_budget_seconds = 0.1 / length_scale;
    made.capacity.max_requests = UINT32_MAX;
    made.capacity.lease_seconds = 3600;
    const double token = 1 / (prefill_tokens_per_second * length_scale);
    const scheduling::Speed::Rates rates{.token = token, .step = 0.001, .attended = token / 4000};
    made.speed = {rates, rates};
    made.speed.small.step = 0.02 / length_scale;
    return made;
}

}  // namespace

int main(int argc, char** argv) {
    const auto trace = measure::read_mooncake_trace(argc == 2 ? argv[1] : "TRACE.jsonl");
    if (!trace) {
        std::println(stderr, "error: {}", trace.error().message);
        return 1;
    }
    const auto arrivals = arrivals_of(*trace);
    const auto least = static_cast<double>(computed_with_one_cache(arrivals));
    std::println(
        "| Prefill tokens/s a worker | Routing | Computed, against one cache | Busiest prefill worker | "
        "Busiest decode worker | Median TTFT (s) |\n|--:|---|--:|--:|--:|--:|");
    for (const double speed : {8'000, 30'000}) {
        using enum scheduling::Routing;
        for (const auto& [name, routing] :
             {std::pair{"prefix", prefix}, {"load", load}, {"round-robin", round_robin}}) {
            auto results = simulation::simulate(scenario(routing, speed), arrivals);
            std::ranges::sort(results.outcomes, {}, &simulation::Outcome::first_token_seconds);
            std::println("| {} | {} | {:+.1f}% | {:+.1f}% | {:+.1f}% | {:.2f} |", speed, name,
                         100 * (static_cast<double>(results.prompt_tokens_computed()) / least - 1),
                         100 * (results.imbalance(false) - 1), 100 * (results.imbalance(true) - 1),
                         results.outcomes[arrivals.size() / 2].first_token_seconds);
        }
    }
}
