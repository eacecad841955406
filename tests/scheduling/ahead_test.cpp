#include <gtest/gtest.h>

#include <algorithm>

#include "scheduling/traffic.hpp"

namespace baton::simulation {
namespace {

Scenario with_seats(std::uint32_t seats) {
    Scenario setup{.local_prefill = scheduling::LocalPrefill::never};
    setup.capacity.parallel = seats;
    return setup;
}

/// An answer that holds the only seat for minutes, and documents that wait behind it.
std::vector<Arrival> behind_a_long_answer(std::size_t documents) {
    Traffic traffic(1);
    std::vector<Arrival> arrivals{{0, traffic.tokens(10), 5000}};
    while (arrivals.size() <= documents) arrivals.push_back({5, traffic.tokens(3000), 1});
    return arrivals;
}

/// From the end of the first answer to the first token of another.
double wait_of(const Results& run, std::size_t request) {
    return 5 + run.outcomes[request].first_token_seconds - run.outcomes[0].finish_seconds;
}

TEST(FetchingAhead, KeepsTheSlowerWorkerBusyWhileRequestsWaitForSeats) {
    for (const std::uint32_t seats : {1, 2}) {
        for (const std::uint32_t answer_tokens : {40, 80, 160}) {
            Traffic traffic(seats);
            std::vector<Arrival> arrivals(60);
            for (Arrival& arrival : arrivals) arrival = {0, traffic.tokens(256), answer_tokens};
            const auto run = run_soundly(with_seats(seats), arrivals);
            const double busiest = std::ranges::max(run.workers, {}, &WorkerTotals::busy_seconds).busy_seconds;
            const double whole = std::ranges::max(run.outcomes, {}, &Outcome::finish_seconds).finish_seconds;
            EXPECT_GT(busiest / whole, 0.95) << seats << " seats, " << answer_tokens << " tokens";
        }
    }
}

TEST(FetchingAhead, OutlastsTheLeasesOnEveryKindOfCache) {
    for (const generation::CacheShape& shape : FakeRunner::shapes) {
        Scenario setup = with_seats(1);
        setup.capacity.shape = shape;
        setup.capacity.lease_seconds = 20;
        const auto run = run_soundly(setup, behind_a_long_answer(1));
        ASSERT_GT(run.outcomes[0].finish_seconds, 100);
        EXPECT_EQ(run.outcomes[1].report.transferred_tokens, 2999);
        EXPECT_EQ(run.outcomes[1].report.fallback, "");
        EXPECT_LT(wait_of(run, 1), 1);
    }
}

TEST(FetchingAhead, TakesNoMoreRequestsThanThereAreSeats) {
    const auto run = run_soundly(with_seats(1), behind_a_long_answer(2));
    EXPECT_LT(wait_of(run, 1), 1);
    EXPECT_GT(wait_of(run, 2), 10);
}

TEST(FetchingAhead, KeepsWithinItsMemory) {
    Scenario setup = with_seats(1);
    setup.capacity.ahead_bytes = setup.capacity.shape.bytes_for(2000);
    const auto run = run_soundly(setup, behind_a_long_answer(1));
    EXPECT_GT(wait_of(run, 1), 10);
    EXPECT_EQ(run.outcomes[1].report.transferred_tokens, 2999);
}

/// Every chunk carries the state, so the 47 chunks of a document take 470 kB, and its tokens only 24.
Scenario with_state_in_every_chunk(std::uint64_t ahead_bytes) {
    Scenario setup = with_seats(1);
    setup.capacity.shape = {10'000, FakeRunner::shape.token_bytes, false};
    setup.capacity.ahead_bytes = ahead_bytes;
    return setup;
}

TEST(FetchingAhead, CountsTheStateInEveryChunk) {
    EXPECT_LT(wait_of(run_soundly(with_state_in_every_chunk(600'000), behind_a_long_answer(1)), 1), 1);
    const auto run = run_soundly(with_state_in_every_chunk(400'000), behind_a_long_answer(1));
    EXPECT_GT(wait_of(run, 1), 10);
    EXPECT_EQ(run.outcomes[1].report.fallback, "");
}

TEST(FetchingAhead, StopsAtItsMemoryIfTheChunksAreSmallerThanItsOwn) {
    Scenario setup = with_state_in_every_chunk(600'000);
    setup.prefill_chunk_tokens = 16;
    const auto run = run_soundly(setup, behind_a_long_answer(1));
    EXPECT_GT(wait_of(run, 1), 5);
    EXPECT_EQ(run.outcomes[1].report.transferred_tokens, 2999);
}

TEST(FetchingAhead, GivesItsMemoryBack) {
    Scenario setup = with_state_in_every_chunk(600'000);
    auto arrivals = behind_a_long_answer(2);
    arrivals[1].answer_tokens = 5000;
    const auto run = run_soundly(setup, arrivals);
    EXPECT_LT(run.outcomes[2].first_token_seconds - run.outcomes[1].finish_seconds, 1);
}

TEST(FetchingAhead, AHandOffThatFailsIsTriedAgainFromTheSeat) {
    Scenario setup = with_seats(2);
    setup.capacity.lease_seconds = 20;
    setup.capacity.prefix_cache_bytes = 0;
    Traffic traffic(2);
    // The last waits in the prefill worker's queue for longer than the time-out.
    const auto run = run_soundly(setup, {{0, traffic.tokens(10), 3000},
                                         {0, traffic.tokens(10), 3000},
                                         {5, traffic.tokens(4000), 1000},
                                         {5, traffic.tokens(4000), 1}});
    EXPECT_EQ(run.outcomes[2].report.fallback, "");
    EXPECT_NE(run.outcomes[3].report.fallback, "");
    EXPECT_EQ(run.outcomes[3].report.transferred_tokens, 3999);
}

TEST(FetchingAhead, APromptThatIsLoadedBesideAStreamIsCachedInPiecesForItsRepeat) {
    // A copy of one piece, or of this state, uses up the time between two steps.
    constexpr generation::CacheShape large_state{10'000, FakeRunner::shape.token_bytes, false, 10'000};
    for (const generation::CacheShape& shape : {FakeRunner::shape, FakeRunner::windowed, large_state}) {
        Scenario setup = with_seats(2);
        setup.capacity.shape = shape;
        setup.capacity.piece_tokens = 1024;
        Traffic traffic(3);
        const auto document = traffic.tokens(6001);
        const auto run = run_soundly(
            setup, {{0, traffic.tokens(10), 3000}, {0, traffic.tokens(10), 8000}, {5, document, 2}, {2000, document}});
        ASSERT_LT(run.outcomes[2].report.phases.prompt_present - run.outcomes[2].report.phases.admitted, 5);
        EXPECT_EQ(run.outcomes[3].report.cached_tokens, 6000);
        EXPECT_LT(run.workers[0].largest_save, 2 * setup.capacity.piece_tokens);
    }
}

TEST(FetchingAhead, APrefixThatIsEvictedMeanwhileIsCachedAgain) {
    Scenario setup = with_seats(1);
    setup.capacity.prefix_cache_bytes = setup.capacity.shape.bytes_for(3000);
    Traffic traffic(4);
    const auto first_turn = traffic.tokens(1000);
    auto second_turn = first_turn;
    second_turn.append_range(traffic.tokens(1000));
    const auto run =
        run_soundly(setup, {{0, first_turn}, {50, traffic.tokens(10), 2900}, {55, second_turn}, {1000, second_turn}});
    ASSERT_EQ(run.outcomes[2].report.cached_tokens, 1000);
    EXPECT_EQ(run.outcomes[3].report.cached_tokens, 1999);
}

}  // namespace
}  // namespace baton::simulation
