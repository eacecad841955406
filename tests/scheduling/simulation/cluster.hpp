#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduling/placement.hpp"
#include "scheduling/simulation/fake_runner.hpp"

/// Real schedulers and a real placement, joined by a pretended network and driven by a pretended clock.
namespace baton::simulation {

/// Each is a chance for every chunk, or for every request.
struct Faults {
    double chunk_lost = 0;
    double chunk_repeated = 0;
    double chunk_cut_short = 0;
    double release_lost = 0;
    double client_leaves = 0;
    double prefill_worker_dies = 0;
    double cache_poisoned = 0;
    double decode_worker_dies = 0;
};

struct Scenario {
    std::uint64_t seed = 1;
    std::size_t prefill_workers = 1;
    std::size_t decode_workers = 1;
    scheduling::Capacity capacity{.context_tokens = 8192,
                                  .kv_tokens = 16384,
                                  .parallel = 32,
                                  .chunk_tokens = 64,
                                  .gap_budget_seconds = 0.1,
                                  .piece_tokens = 256,
                                  .prefix_cache_bytes = 1 << 20,
                                  .lease_seconds = 60,
                                  .shape = FakeRunner::shape,
                                  .ahead_bytes = 1 << 20};
    std::uint32_t prefill_chunk_tokens = 0;  ///< If not 0, prefill workers have this in place of the capacity's.
    scheduling::Speed speed = slow_cpu;
    double link_tokens_per_second = 1e6;
    scheduling::Routing routing = scheduling::Routing::prefix;
    scheduling::LocalPrefill local_prefill = scheduling::LocalPrefill::automatic;
    Faults faults;
};

struct Arrival {
    double second = 0;
    std::vector<Token> prompt;
    std::uint32_t answer_tokens = 1;
    std::string scope;
    bool poisons_prefill = false;
    std::uint32_t choices = 1;
    bool score_prompt = false;
    std::uint32_t stop_after = 0;  ///< If not 0, the client stops each odd choice once it has this many tokens.
    std::vector<generation::Image> images;
};

struct Outcome {
    std::vector<std::vector<Token>> choices;
    generation::Started report;
    std::optional<Error> error;
    bool finished = false;
    bool left = false;
    std::uint32_t moves = 0;
    double first_token_seconds = 0;  ///< These two count from its arrival.
    double finish_seconds = 0;
    double longest_gap_seconds = 0;
};

struct WorkerTotals {
    bool decodes = false;
    scheduling::Load load;  ///< At the end.
    std::uint64_t cells = 0;
    std::uint64_t prompt_tokens_computed = 0;
    double busy_seconds = 0;
    std::uint32_t largest_save = 0;  ///< In tokens.
};

struct Results {
    std::vector<Outcome> outcomes;  ///< One for each arrival.
    std::vector<WorkerTotals> workers;

    [[nodiscard]] std::uint64_t prompt_tokens_computed() const;
    /// The busiest worker's time over the mean of its kind.
    [[nodiscard]] double imbalance(bool decodes) const;
};

/// Runs until nothing is left to happen.
Results simulate(const Scenario& setup, const std::vector<Arrival>& arrivals);

}  // namespace baton::simulation
