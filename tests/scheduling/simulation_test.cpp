#include <gtest/gtest.h>

#include <algorithm>
#include <format>

#include "scheduling/traffic.hpp"

namespace baton::simulation {
namespace {

using scheduling::LocalPrefill;
using scheduling::Routing;

double mean(const Results& run, double Outcome::* field) {
    double total = 0;
    for (const Outcome& outcome : run.outcomes) total += outcome.*field;
    return total / static_cast<double>(run.outcomes.size());
}

constexpr Faults every_fault{0.01, 0.01, 0.01, 0.02, 0.1, 0.02, 0.01, 0.05};

TEST(Simulation, AnyClusterAnswersRightlyUnderFaults) {
    std::size_t fallbacks = 0;
    std::size_t moved_choices = 0;
    for (std::uint64_t seed = 1; seed <= 60 && !HasFailure(); ++seed) {
        SCOPED_TRACE(std::format("seed {}", seed));
        Traffic traffic(seed);
        Scenario setup{.seed = seed, .prefill_workers = traffic.between(0, 3), .decode_workers = traffic.between(1, 3)};
        setup.capacity.context_tokens = 900;
        setup.capacity.kv_tokens = traffic.between(900, 2500);
        setup.capacity.parallel = traffic.between(1, 12);
        setup.capacity.chunk_tokens = traffic.between(8, 128);
        setup.capacity.piece_tokens = traffic.between(128, 256);
        setup.capacity.tile_tokens = 300;
        setup.capacity.prefix_cache_bytes = seed % 5 == 0 ? 0 : traffic.between(0, 40'000);
        setup.capacity.shape = FakeRunner::shapes[seed % 3];
        setup.routing = static_cast<Routing>(traffic.between(0, 2));
        setup.local_prefill = seed % 2 == 0 ? LocalPrefill::never : LocalPrefill::automatic;
        setup.capacity.ahead_bytes = setup.capacity.shape.bytes_for(traffic.between(0, 2500));
        setup.faults = every_fault;
        auto arrivals = traffic.mixed(40, 2);
        arrivals.append_range(traffic.chats(6, 5, 4));
        arrivals.append_range(traffic.on_images(12, 0.5));
        traffic.vary(arrivals);
        for (const Outcome& outcome : run_soundly(setup, arrivals).outcomes) {
            fallbacks += outcome.report.fallback.empty() ? 0 : 1;
            moved_choices += outcome.moves > 0 && outcome.choices.size() > 1 ? 1 : 0;
        }
    }
    EXPECT_GT(fallbacks, 50);
    EXPECT_GT(moved_choices, 50);
}

TEST(Simulation, AThousandWorkersShareTheLoadUnderFaults) {
    const auto arrivals = Traffic(1).mixed(1500, 200);
    const auto run = run_soundly({.prefill_workers = 500, .decode_workers = 500, .faults = every_fault}, arrivals);
    EXPECT_GT(std::ranges::count_if(run.workers, [](const WorkerTotals& worker) { return worker.busy_seconds > 0; }),
              800);
}

TEST(Simulation, AFullCachePreemptsAndResumes) {
    for (const std::uint64_t cache_bytes : {0, 1 << 20}) {
        Scenario setup{.prefill_workers = 0};
        setup.capacity.context_tokens = setup.capacity.kv_tokens = 1000;
        setup.capacity.prefix_cache_bytes = cache_bytes;
        Traffic traffic(2);
        std::vector<Arrival> arrivals(6);
        for (Arrival& arrival : arrivals) arrival = {0, traffic.tokens(50), 900};
        const auto run = run_soundly(setup, arrivals);
        // More than one was admitted, and one had to stand aside. With a prefix cache, nothing was computed twice.
        EXPECT_GT(std::ranges::max(run.outcomes, {}, &Outcome::longest_gap_seconds).longest_gap_seconds, 1);
        EXPECT_EQ(run.prompt_tokens_computed() == 6 * 49, cache_bytes > 0);
    }
}

TEST(Simulation, ShortPromptsOvertakeButCannotStarveALongOne) {
    Traffic traffic(3);
    std::vector<Arrival> arrivals{{0, traffic.tokens(2000), 1}};
    // These alone are more than the worker can read.
    for (int i = 1; i <= 1000; ++i) arrivals.push_back({0.15 * i, traffic.tokens(60), 1});
    Scenario setup{.local_prefill = LocalPrefill::never};
    setup.capacity.lease_seconds = 1000;
    const auto run = run_soundly(setup, arrivals);
    EXPECT_LT(run.outcomes[1].first_token_seconds, 1);
    EXPECT_LT(run.outcomes[0].first_token_seconds, 100);
    EXPECT_GT(run.outcomes.back().first_token_seconds, 50);
}

TEST(Simulation, AShortPromptOvertakesLongOnesThatFillTheCache) {
    Traffic traffic(9);
    const auto run =
        run_soundly({.local_prefill = LocalPrefill::never},
                    {{0, traffic.tokens(8050), 100}, {0, traffic.tokens(8050), 100}, {1, traffic.tokens(40), 40}});
    EXPECT_LT(run.outcomes[2].first_token_seconds, 2);
}

TEST(Simulation, LongStreamsDoNotKeepOthersOut) {
    Traffic traffic(10);
    // Each of these alone takes more than the gap budget for a token, for minutes.
    const std::vector<Token> document = traffic.tokens(7000);
    const auto run = run_soundly({}, {{0, document, 1100}, {170, traffic.tokens(40), 5}, {175, document, 1100}});
    ASSERT_LT(run.outcomes[0].first_token_seconds, 170);
    ASSERT_GT(run.outcomes[0].finish_seconds, 240);
    EXPECT_LT(run.outcomes[1].first_token_seconds, 2);
    EXPECT_LT(run.outcomes[2].first_token_seconds, 30);
}

TEST(Simulation, APoisonedPrefillWorkerRecovers) {
    Traffic traffic(11);
    const auto run =
        run_soundly({}, {{.prompt = traffic.tokens(100), .poisons_prefill = true}, {10, traffic.tokens(100)}});
    EXPECT_NE(run.outcomes[0].report.fallback, "");
    EXPECT_EQ(run.outcomes[1].report.fallback, "");
    EXPECT_TRUE(run.outcomes[1].report.remote_prefill);
}

TEST(Simulation, LocalPrefillKeepsWithinTheGapBudget) {
    const auto arrivals = Traffic(4).mixed(200, 0.4);
    const auto longest_gap = [&](double budget) {
        Scenario setup{.prefill_workers = 0};
        setup.capacity.gap_budget_seconds = budget;
        return std::ranges::max(run_soundly(setup, arrivals).outcomes, {}, &Outcome::longest_gap_seconds)
            .longest_gap_seconds;
    };
    EXPECT_LT(longest_gap(0.1), 0.11);
    EXPECT_GT(longest_gap(0), 0.3);
}

TEST(Simulation, AutomaticPrefillIsNeverMuchWorseThanAFixedChoice) {
    for (const double link : {1e6, 1000.0, 200.0, 120.0, 50.0, 10.0}) {
        for (const double rate : {0.05, 0.3, 0.6}) {
            SCOPED_TRACE(std::format("{} tokens/s on the link, {} requests/s", link, rate));
            const auto arrivals = Traffic(5).mixed(150, rate);
            const auto latency = [&](LocalPrefill choice) {
                return mean(run_soundly({.link_tokens_per_second = link, .local_prefill = choice}, arrivals),
                            &Outcome::finish_seconds);
            };
            EXPECT_LT(latency(LocalPrefill::automatic),
                      1.15 * std::min(latency(LocalPrefill::never), latency(LocalPrefill::always)));
        }
    }
}

TEST(Simulation, LaterTurnsOfAChatMoveOnlyTheirNewTokens) {
    constexpr std::size_t turns = 6;
    const auto arrivals = Traffic(6).chats(24, turns, 40);
    const auto reused = [&](Routing routing, const generation::CacheShape& shape) {
        Scenario setup{.prefill_workers = 2, .decode_workers = 4, .routing = routing};
        setup.capacity.shape = shape;
        const auto run = run_soundly(setup, arrivals);
        double earlier = 0;
        double cached = 0;
        for (std::size_t i = 0; i < arrivals.size(); ++i) {
            if (i % turns == 0) continue;
            earlier += static_cast<double>(arrivals[i - 1].prompt.size() + arrivals[i - 1].answer_tokens);
            cached += run.outcomes[i].report.cached_tokens;
        }
        return cached / earlier;
    };
    for (const auto& shape : FakeRunner::shapes) EXPECT_GT(reused(Routing::prefix, shape), 0.97);
    EXPECT_LT(reused(Routing::load, FakeRunner::shape), 0.8);
}

TEST(Simulation, RecurrentStateIsSentOnceAndOnePrefillServesEveryDecodeWorker) {
    Scenario setup{.decode_workers = 2, .routing = Routing::round_robin, .local_prefill = LocalPrefill::never};
    setup.capacity.shape = FakeRunner::recurrent;
    const auto prompt = Traffic(12).tokens(2001);
    const auto run = run_soundly(setup, {{0, prompt}, {100, prompt}, {200, prompt}});
    EXPECT_EQ(run.outcomes[0].report.transferred_bytes, FakeRunner::recurrent.bytes_for(2000));
    EXPECT_EQ(run.outcomes[1].report.transferred_bytes, FakeRunner::recurrent.bytes_for(2000));
    EXPECT_EQ(run.outcomes[2].report.cached_tokens, 2000);
    EXPECT_EQ(run.prompt_tokens_computed(), 2000);
}

TEST(Simulation, ImagesAreReadOnThePrefillWorkerHoweverSlowItsLink) {
    Scenario setup{.link_tokens_per_second = 50};
    setup.capacity.tile_tokens = 300;
    setup.capacity.prefix_cache_bytes = 0;
    EXPECT_EQ(run_soundly(setup, Traffic(13).on_images(10, 0.05)).workers[0].prompt_tokens_computed, 0);
}

TEST(Simulation, CachedPrefixesStayWithinTheirScope) {
    const auto prompt = Traffic(7).tokens(300);
    const auto run = run_soundly({}, {{0, prompt, 2, "a"}, {10, prompt, 2, "b"}, {20, prompt, 2, "a"}});
    EXPECT_EQ(run.outcomes[1].report.cached_tokens, 0);
    EXPECT_EQ(run.outcomes[2].report.cached_tokens, 299);
    EXPECT_EQ(run.prompt_tokens_computed(), 2 * 299);
}

TEST(Simulation, RoundRobinTakesWorkersInTurn) {
    Traffic traffic(8);
    std::vector<Arrival> arrivals(12);
    for (Arrival& arrival : arrivals) arrival = {0, traffic.tokens(101), 1};
    const auto run = run_soundly(
        {.prefill_workers = 3, .routing = Routing::round_robin, .local_prefill = LocalPrefill::never}, arrivals);
    for (const WorkerTotals& worker : run.workers) EXPECT_EQ(worker.prompt_tokens_computed, worker.decodes ? 0 : 400);
}

}  // namespace
}  // namespace baton::simulation
