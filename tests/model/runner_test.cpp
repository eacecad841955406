#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "model/passes.hpp"
#include "model/sampler.hpp"
#include "model/weights.hpp"

namespace baton::model {
namespace {

using generation::Range;
using generation::Token;

/// The bound that tests/support/answers.py calls sound.
constexpr float noise = 0.1F;
constexpr std::uint32_t prompt_end = 256;

class RunnerTest : public ::testing::Test {
protected:
    RunnerTest() {
        std::mt19937 random(1);
        std::ranges::generate(tokens, [&] { return static_cast<Token>(random() % 256); });
    }

    void read(Range range, std::uint32_t step) {
        for (std::uint32_t at = range.begin; at < range.end; at += step) {
            const generation::Slice slice{0, at, std::span(tokens).subspan(at, std::min(step, range.end - at))};
            runner->run({&slice, 1}).value();
        }
    }

    std::vector<std::byte> save(Range range) {
        std::vector<std::byte> bytes(shape.bytes_for(range.size()));
        EXPECT_EQ(runner->save(0, range, bytes), bytes.size());
        return bytes;
    }

    /// Runs the last token, and drops the sequence.
    std::vector<float> finish(generation::Sequence sequence) {
        const generation::Slice slice{sequence, prompt_end, std::span(tokens).last(1), true};
        runner->run({&slice, 1}).value();
        std::vector<float> logits(std::from_range, runner->logits(0));
        runner->drop(sequence);
        return logits;
    }

    static float distance(const std::vector<float>& a, const std::vector<float>& b) {
        float most = 0;
        for (std::size_t i = 0; i < a.size(); ++i) most = std::max(most, std::abs(a[i] - b[i]));
        return most;
    }

    RunnerOptions options{.kv_tokens = 1024, .sequences = 2, .step_tokens = 64};
    std::unique_ptr<Weights> weights = Weights::load(BATON_TINY_MODEL).value();
    generation::CacheShape shape = weights->probe(options).value();
    std::unique_ptr<generation::Runner> runner = weights->make_runner(options, shape).value();
    std::vector<Token> tokens = std::vector<Token>(prompt_end + 1);
};

TEST_F(RunnerTest, EachSliceOfAStepInSeveralPassesGetsItsOwnLogits) {
    constexpr std::uint32_t streams = 130;
    runner = weights->make_runner({.kv_tokens = 1024, .sequences = streams + 1, .step_tokens = 256}, shape).value();
    std::vector<generation::Slice> slices;
    slices.reserve(streams + 1);
    for (std::uint32_t i = 0; i < streams; ++i) slices.push_back({i, 0, std::span(tokens).subspan(i, 1), true});
    slices.push_back({streams, 0, std::span(tokens).first(70), true});
    ASSERT_THAT(early_passes(slices, 128), ::testing::ElementsAre(43, 43, 44));

    std::vector<std::vector<float>> alone;
    for (const generation::Slice& slice : slices) {
        runner->run({&slice, 1}).value();
        alone.emplace_back(std::from_range, runner->logits(0));
        runner->drop(slice.sequence);
    }
    for (const std::size_t count : {streams, streams + 1}) {
        runner->run(std::span(slices).first(count)).value();
        for (std::size_t i = 0; i < count; ++i) {
            EXPECT_LT(distance({std::from_range, runner->logits(i)}, alone[i]), noise) << i;
        }
        runner->wipe();
    }
}

TEST_F(RunnerTest, StreamsGetPassesOfTheirOwnOnlyWhereTilesWouldCostMore) {
    const auto passes = [&](std::size_t streams, std::uint32_t position, std::size_t chunk) {
        std::vector<generation::Slice> slices(streams, {0, position, std::span(tokens).first(1), true});
        if (chunk > 0) slices.push_back({1, 0, std::span(tokens).first(chunk)});
        return early_passes(slices, 1000);
    };
    using Sizes = std::vector<std::size_t>;
    EXPECT_EQ(passes(63, 5000, 0), Sizes());
    EXPECT_EQ(passes(64, 5000, 0), Sizes{32});
    EXPECT_EQ(passes(0, 0, 64), Sizes());
    EXPECT_EQ(passes(4, 5000, 64), Sizes{4});
    EXPECT_EQ(passes(4, 5000, 63), Sizes());
    EXPECT_EQ(passes(4, 100, 64), Sizes());
}

TEST_F(RunnerTest, OtherChunkEdgesAreSoundAndADamagedCacheIsNot) {
    read({0, prompt_end}, 64);
    const auto front = save({0, 64});
    const auto back = save({64, prompt_end});
    const auto reference = finish(0);

    read({0, prompt_end}, 7);
    EXPECT_LT(distance(finish(0), reference), noise / 2);

    const auto after_loading = [&](const std::vector<std::byte>& first) {
        runner->load(1, {0, 64}, 64, first).value();
        runner->load(1, {64, prompt_end}, prompt_end, back).value();
        return finish(1);
    };
    EXPECT_EQ(after_loading(front), reference);
    auto damaged = front;
    std::fill(damaged.end() - 4096, damaged.end(), std::byte{0});
    EXPECT_GT(distance(after_loading(damaged), reference), noise);
}

TEST_F(RunnerTest, AChunkThatIsNotWhatItClaimsIsRefusedAndLeavesNothing) {
    read({0, prompt_end}, 64);
    const auto whole = save({0, prompt_end});
    const auto second = save({64, 128});
    const auto reference = finish(0);
    for (int attempt = 0; attempt < 40; ++attempt) {
        EXPECT_FALSE(runner->load(1, {0, 64}, 64, second));
        EXPECT_FALSE(runner->load(1, {64, 129}, 129, second));
        EXPECT_FALSE(runner->load(1, {0, 64}, 64, {}));
    }
    runner->load(1, {0, prompt_end}, prompt_end, whole).value();
    EXPECT_EQ(finish(1), reference);
}

TEST_F(RunnerTest, WipingClearsValuesThatAreNotFinite) {
    read({0, prompt_end}, 64);
    auto spoilt = save({0, prompt_end});
    const auto reference = finish(0);
    std::fill(spoilt.end() - 4096, spoilt.end(), std::byte{0xFF});
    runner->load(1, {0, prompt_end}, prompt_end, spoilt).value();
    EXPECT_FALSE(runner->make_sampler({})->next(finish(1)));
    runner->wipe();
    read({0, prompt_end}, 64);
    EXPECT_EQ(finish(0), reference);
}

TEST_F(RunnerTest, AForkGoesOnAsItsSourceWould) {
    read({0, prompt_end}, 64);
    runner->fork(0, 1, prompt_end);
    const auto reference = finish(0);
    EXPECT_EQ(finish(1), reference);
}

TEST_F(RunnerTest, APromptScoresAsIfEachTokenHadBeenSampled) {
    const std::vector<generation::Slice> slices{{1, 0, std::span(tokens).last(3)},
                                                {0, 0, std::span(tokens).first(40), false, true}};
    runner->run(slices).value();
    std::vector<generation::Generated> scores(40);
    for (std::size_t i = 0; i < 40; ++i) scores[i] = runner->score(1, i, tokens[i + 1], 2).value();
    runner->wipe();
    for (std::uint32_t i = 0; i < 40; ++i) {
        const generation::Slice slice{0, i, std::span(tokens).subspan(i, 1), true};
        runner->run({&slice, 1}).value();
        generation::Generated alone{.token = tokens[i + 1]};
        add_logprobs(alone, runner->logits(0), 2);
        EXPECT_NEAR(scores[i].logprob, alone.logprob, noise);
        EXPECT_NEAR(scores[i].alternatives.at(1).logprob, alone.alternatives.at(1).logprob, noise);
    }
}

std::vector<Token> draw(const generation::Sampling& sampling, const std::vector<float>& logits, std::size_t count) {
    const auto sampler = make_sampler({.prompt = {1}, .max_tokens = UINT32_MAX, .sampling = sampling}, {});
    std::vector<Token> drawn(count);
    for (Token& token : drawn) token = sampler->next(logits)->token;
    return drawn;
}

TEST(Sampler, DrawsFromTheDistributionThatTheOptionsLeave) {
    const std::vector logits{std::log(0.5F), std::log(0.3F), std::log(0.15F), std::log(0.05F)};
    const auto expect_shares = [&](const generation::Sampling& sampling, const std::vector<double>& expected) {
        std::vector<double> shares(logits.size());
        for (const Token token : draw(sampling, logits, 4000)) shares[token] += 1.0 / 4000;
        EXPECT_THAT(shares, ::testing::Pointwise(::testing::DoubleNear(0.025), expected));
    };
    expect_shares({}, {0.5, 0.3, 0.15, 0.05});
    expect_shares({.temperature = 0.5F}, {0.685, 0.247, 0.062, 0.007});
    expect_shares({.top_p = 0.7F}, {0.625, 0.375, 0, 0});
    expect_shares({.min_p = 0.5F}, {0.625, 0.375, 0, 0});
    expect_shares({.top_k = 2}, {0.625, 0.375, 0, 0});
    expect_shares({.top_p = 0}, {1, 0, 0, 0});
    expect_shares({.logit_bias = {{0, -100}}}, {0, 0.6, 0.3, 0.1});
    EXPECT_EQ(draw({.seed = 1}, logits, 50), draw({.seed = 1}, logits, 50));
    EXPECT_NE(draw({.seed = 1}, logits, 50), draw({.seed = 2}, logits, 50));
}

TEST(Sampler, OnlyTheRepetitionPenaltyCountsThePrompt) {
    using ::testing::ElementsAre;
    const std::vector logits{2.0F, 3.0F, 0.5F};
    EXPECT_THAT(draw({.temperature = 0, .repetition_penalty = 2}, logits, 3), ElementsAre(0, 1, 1));
    EXPECT_THAT(draw({.temperature = 0, .presence_penalty = 1.2F}, logits, 4), ElementsAre(1, 0, 1, 1));
    EXPECT_THAT(draw({.temperature = 0, .frequency_penalty = 1.4F}, logits, 5), ElementsAre(1, 0, 1, 0, 2));
}

}  // namespace
}  // namespace baton::model
