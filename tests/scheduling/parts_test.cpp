#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <utility>

#include "scheduling/leases.hpp"
#include "scheduling/pace.hpp"
#include "scheduling/prefix_cache.hpp"
#include "scheduling/simulation/fake_runner.hpp"

namespace baton::scheduling {
namespace {

using namespace std::chrono_literals;

std::vector<Token> few_tokens(std::mt19937& random) {
    std::vector<Token> tokens(1 + random() % 12);
    for (Token& token : tokens) token = static_cast<Token>(random() % 3);
    return tokens;
}

TEST(PrefixCache, MatchesAsASearchOfAllThatWasInsertedWould) {
    std::mt19937 random(1);
    PrefixCache cache(SIZE_MAX, true);
    std::vector<std::vector<Token>> inserted;
    for (int round = 0; round < 500; ++round) {
        const auto tokens = few_tokens(random);
        std::ptrdiff_t longest = 0;
        for (const auto& old : inserted)
            longest = std::max(longest, std::ranges::mismatch(tokens, old).in1 - tokens.begin());
        ASSERT_EQ(cache.match("", tokens), longest);
        ASSERT_EQ(cache.match("other", tokens), 0);

        std::uint32_t position = 0;
        for (const Piece& piece : cache.use("", tokens))
            ASSERT_EQ(piece.range.begin, std::exchange(position, piece.keep_end));
        ASSERT_EQ(position, longest);
        cache.insert("", inserted.emplace_back(tokens), 1);
    }
}

TEST(PrefixCache, DropsTheLeastRecentlyUsedAndKeepsSharedFronts) {
    PrefixCache cache(3, true);
    const std::vector<Token> a{1, 2, 3};
    const std::vector<Token> b{1, 2, 4};
    const std::vector<Token> c{1, 2, 5};
    cache.insert("", std::span(a).first(2), 1);
    cache.insert("", a, 1);
    cache.insert("", b, 1);
    cache.use("", a);
    cache.insert("", c, 1);
    EXPECT_EQ(cache.match("", a), 3);
    EXPECT_EQ(cache.match("", b), 2);
    EXPECT_EQ(cache.match("", c), 3);
    EXPECT_EQ(cache.tokens(), 4);
}

TEST(PrefixCache, UsesOnlyWholePiecesOfStateThatCannotBeCut) {
    PrefixCache cache(SIZE_MAX, false);
    cache.insert("", std::vector<Token>{1, 2, 3}, 1);
    cache.insert("", std::vector<Token>{1, 2, 4, 4}, 1);
    EXPECT_EQ(cache.match("", std::vector<Token>{1, 2, 4}), 0);
    EXPECT_EQ(cache.match("", std::vector<Token>{1, 2, 4, 4, 9}), 4);
    EXPECT_EQ(cache.match("", std::vector<Token>{1, 2, 3, 9}), 3);
}

TEST(Leases, AJobGetsHalfTheSlotsAndProgressRenewsThem) {
    std::array<std::byte, 80> memory{};
    Leases leases(memory, 8, 10s);
    const Time start;
    for (std::uint32_t i = 0; i < 4; ++i) EXPECT_EQ(leases.grant(1, {i, i + 1}, start).size(), 10);
    EXPECT_FALSE(leases.has_slot_for(1));
    EXPECT_TRUE(leases.has_slot_for(2));

    leases.release(1, {0, 1}, start + 9s);
    EXPECT_EQ(leases.expired(start + 18s), std::nullopt);
    EXPECT_EQ(leases.expired(start + 19s), 1);
    EXPECT_EQ(leases.tokens(), 3);
    leases.release_all(1);
    EXPECT_EQ(leases.next_expiry(), Time::max());
}

TEST(Pace, ChunksCoverThePromptAndTheLastIsShort) {
    const Pace pace{.chunk_tokens = 512};
    for (std::uint32_t length = 1; length < 1500; ++length) {
        Range chunk;
        while (chunk.end < length) {
            const Range next = pace.next_chunk({chunk.end, length});
            ASSERT_EQ(next.begin, chunk.end);
            ASSERT_LE(next.size(), pace.chunk_tokens);
            ASSERT_GT(next.size(), 0);
            ASSERT_TRUE(next.begin == 0 || next.end == length || next.size() == pace.chunk_tokens);
            chunk = next;
        }
        ASSERT_EQ(chunk.end, length);
        ASSERT_EQ(chunk.size(), std::min(length, Pace::last_chunk_tokens));
    }
}

TEST(SpeedMeter, LearnsTheRatesDespiteNoiseAndPauses) {
    std::mt19937 random(1);
    const auto any_work = [&] {
        const auto position = static_cast<std::uint32_t>(random() % 2000);
        const auto streams = static_cast<double>(random() % 6);
        return Work::reading({position, position + 1 + static_cast<std::uint32_t>(random() % 64)}) +
               Work::decoding(streams, streams * 300);
    };
    SpeedMeter meter;
    for (int step = 0; step < 400; ++step) {
        const Work work = any_work();
        const double pause = step % 100 == 50 ? 30 : 0;
        meter.observe(work, simulation::slow_cpu.of(work) * std::uniform_real_distribution(0.9, 1.1)(random) + pause);
    }
    for (int trial = 0; trial < 100; ++trial) {
        const Work work = any_work();
        EXPECT_NEAR(meter.speed().of(work) / simulation::slow_cpu.of(work), 1, 0.1);
    }
}

}  // namespace
}  // namespace baton::scheduling
