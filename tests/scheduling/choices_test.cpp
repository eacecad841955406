// Requests with several choices, with scored prompts, and past the limit of the queue.

#include "scheduling/traffic.hpp"

namespace baton::simulation {
namespace {

using scheduling::LocalPrefill;

TEST(Choices, ShareOnePrefillAndItsCells) {
    for (const auto& shape : FakeRunner::shapes) {
        Scenario setup{.local_prefill = LocalPrefill::never};
        setup.capacity.shape = shape;
        setup.capacity.prefix_cache_bytes = 0;
        // Two copies of the prompt would not fit.
        setup.capacity.context_tokens = setup.capacity.kv_tokens = 900;
        const auto run = run_soundly(setup, {{.prompt = Traffic(1).tokens(501), .answer_tokens = 40, .choices = 8}});
        EXPECT_EQ(run.prompt_tokens_computed(), 500);
        EXPECT_EQ(run.outcomes[0].report.transferred_tokens, 500);
    }
}

TEST(Choices, ThoseThatMustWaitForASeatFindThePromptCached) {
    for (const auto& shape : FakeRunner::shapes) {
        for (const std::uint32_t parallel : {1, 3}) {
            Scenario setup{.local_prefill = LocalPrefill::never};
            setup.capacity.shape = shape;
            setup.capacity.parallel = parallel;
            const auto run =
                run_soundly(setup, {{.prompt = Traffic(2).tokens(501), .answer_tokens = 9, .choices = 128}});
            EXPECT_EQ(run.prompt_tokens_computed(), 500);
        }
    }
}

TEST(Choices, OutgrowTheCacheAndTakeTurns) {
    for (const std::uint64_t cache_bytes : {0, 1 << 20}) {
        Scenario setup{.local_prefill = LocalPrefill::never};
        setup.capacity.context_tokens = setup.capacity.kv_tokens = 1000;
        setup.capacity.prefix_cache_bytes = cache_bytes;
        const auto run = run_soundly(setup, {{.prompt = Traffic(3).tokens(201), .answer_tokens = 700, .choices = 5}});
        EXPECT_EQ(run.prompt_tokens_computed() == 200, cache_bytes > 0);
    }
}

TEST(Choices, AStoppedOneCostsNothingMore) {
    const auto busy_seconds = [](std::uint32_t stop_after) {
        const Arrival arrival{.prompt = {1}, .answer_tokens = 500, .choices = 8, .stop_after = stop_after};
        return run_soundly({.prefill_workers = 0}, {arrival}).workers[0].busy_seconds;
    };
    EXPECT_LT(busy_seconds(1), 0.6 * busy_seconds(0));
}

TEST(Scores, NeedTheWholePromptReadAgainWhereItIsDecoded) {
    const auto prompt = Traffic(4).tokens(301);
    const auto run =
        run_soundly({.local_prefill = LocalPrefill::never},
                    {{0, prompt}, {.second = 10, .prompt = prompt, .answer_tokens = 0, .score_prompt = true}});
    EXPECT_EQ(run.outcomes[1].report.cached_tokens, 0);
    EXPECT_EQ(run.workers[0].prompt_tokens_computed, 300);
}

TEST(Scores, AreReadWithinTheGapBudget) {
    Traffic traffic(5);
    Scenario setup{.prefill_workers = 0};
    setup.capacity.chunk_tokens = 512;
    std::vector<Arrival> arrivals{{0, traffic.tokens(10), 1000}};
    for (const double second : {1, 2}) {
        arrivals.push_back({.second = second, .prompt = traffic.tokens(600), .answer_tokens = 0, .score_prompt = true});
    }
    const auto run = run_soundly(setup, arrivals);
    ASSERT_LT(run.outcomes[2].finish_seconds + 2, run.outcomes[0].finish_seconds);
    EXPECT_LT(run.outcomes[0].longest_gap_seconds, 0.12);
}

TEST(Queue, ARequestIsRefusedOnlyWhenEveryWorkerIsFull) {
    Scenario setup{.decode_workers = 2};
    setup.capacity.max_requests = 3;
    // One worker has the prefix, and would get them all.
    std::vector<Arrival> arrivals(9, {10, Traffic(6).tokens(500), 50});
    arrivals.front().second = 0;
    arrivals.back().second = 100;
    const auto run = simulate(setup, arrivals);
    for (std::size_t i = 0; i < arrivals.size(); ++i) EXPECT_EQ(run.outcomes[i].error.has_value(), i == 7) << i;
    EXPECT_EQ(run.outcomes[7].error.value().code, Errc::would_block);
    EXPECT_EQ(run.outcomes[7].finish_seconds, 0);
}

TEST(Queue, ImagesCountByTheirBytesUntilTheirRequestEnds) {
    scheduling::Placement placement(scheduling::Routing::prefix, LocalPrefill::automatic);
    placement.add_worker(1, true, Scenario().capacity, slow_cpu);
    const generation::Request request{.prompt = {-1, 1}, .images = {{std::string(32 << 20, 'x'), {{0, 1, 1}}}}};
    for (scheduling::RequestId id = 0; id < 8; ++id) ASSERT_TRUE(placement.place(id, request, {}));
    EXPECT_EQ(placement.place(8, request, {}).error().code, Errc::would_block);
    EXPECT_TRUE(placement.place(9, {.prompt = {1}}, {}));
    placement.ended(0);
    EXPECT_TRUE(placement.place(10, request, {}));
}

}  // namespace
}  // namespace baton::simulation
