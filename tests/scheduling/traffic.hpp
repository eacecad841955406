#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <ranges>

#include "scheduling/simulation/cluster.hpp"

namespace baton::simulation {

class Traffic {
public:
    explicit Traffic(std::uint64_t seed) : random_(seed) {}

    std::uint32_t between(std::uint32_t least, std::uint32_t most) {
        return std::uniform_int_distribution(least, most)(random_);
    }

    std::vector<Token> tokens(std::uint32_t count) {
        std::vector<Token> made(count);
        for (Token& token : made) token = static_cast<Token>(between(0, 49'999));
        return made;
    }

    /// Short chats, of which every fifth on average is a document instead.
    std::vector<Arrival> mixed(std::size_t count, double rate) {
        std::vector<Arrival> arrivals;
        for (double second = 0; arrivals.size() < count; second += std::exponential_distribution(rate)(random_)) {
            arrivals.push_back({second, tokens(between(0, 4) == 0 ? 768 : between(1, 64)), between(1, 64)});
        }
        return arrivals;
    }

    /// Conversations that begin alike, in which each turn holds all that was said before.
    std::vector<Arrival> chats(std::size_t count, std::size_t turns, double pause) {
        const std::vector<Token> system = tokens(24);
        std::vector<Arrival> arrivals;
        for (std::size_t chat = 0; chat < count; ++chat) {
            std::vector<Token> said = system;
            for (std::size_t turn = 0; turn < turns; ++turn) {
                said.append_range(tokens(between(10, 120)));
                const double second = pause * (static_cast<double>(turn) + between(0, 800) / 1000.0);
                arrivals.push_back({second, said, between(5, 40)});
                said.append_range(right_answer(said, arrivals.back().answer_tokens));
            }
        }
        return arrivals;
    }

    /// Questions on a few images with tiles of up to 300 tokens, after the same few words.
    std::vector<Arrival> on_images(std::size_t count, double rate) {
        std::vector<Arrival> arrivals = mixed(count, rate);
        for (Arrival& arrival : arrivals) {
            arrival.prompt.assign(between(0, 1) * 20, 7);
            for (std::uint32_t images = between(1, 2); images > 0; --images) {
                const std::uint32_t content = between(0, 3);
                const auto sizes = content == 0 ? std::vector{300U} : std::vector{40U, 40U, 20 * content};
                arrival.images.push_back(append_image(arrival.prompt, static_cast<Token>(content), sizes));
                arrival.prompt.append_range(tokens(between(images == 1 ? 1 : 0, 30)));
            }
        }
        return arrivals;
    }

    /// Gives some of the requests several choices, and has some score their prompts.
    void vary(std::vector<Arrival>& arrivals) {
        for (Arrival& arrival : arrivals) {
            if (between(0, 3) == 0) arrival.choices = between(2, 9);
            if (between(0, 2) == 0) arrival.stop_after = between(1, 20);
            arrival.score_prompt = between(0, 7) == 0 && arrival.images.empty();
            if (arrival.score_prompt && between(0, 1) == 0) arrival.answer_tokens = 0;
        }
    }

private:
    std::mt19937_64 random_;
};

inline void expect_right(const Arrival& arrival, const Outcome& outcome, bool cut_short) {
    EXPECT_TRUE(cut_short || (outcome.finished && !outcome.error));
    for (std::uint32_t choice = 0; choice < arrival.choices; ++choice) {
        auto expected = right_answer(arrival.prompt, arrival.answer_tokens, choice);
        if (choice % 2 == 1 && arrival.stop_after > 0)
            expected.resize(std::min(arrival.stop_after, arrival.answer_tokens));
        if (cut_short) expected.resize(outcome.choices[choice].size());
        EXPECT_EQ(outcome.choices[choice], expected) << "choice " << choice;
    }
    if (!arrival.score_prompt || cut_short) return;
    const std::vector<float> scores(
        std::from_range, outcome.report.prompt_scores | std::views::transform(&generation::Generated::logprob));
    EXPECT_EQ(scores, right_scores(arrival.prompt));
    EXPECT_FALSE(outcome.report.remote_prefill);
}

/// Simulates, and checks what must hold of every run: right answers, no errors, and nothing left in use.
inline Results run_soundly(const Scenario& setup, const std::vector<Arrival>& arrivals) {
    Results run = simulate(setup, arrivals);
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
        SCOPED_TRACE("request " + std::to_string(i));
        const Outcome& outcome = run.outcomes[i];
        // Only a request whose logits are spoilt twice may fail.
        const bool may_fail = setup.faults.cache_poisoned > 0 && outcome.error && outcome.error->code == Errc::internal;
        expect_right(arrivals[i], outcome, outcome.left || may_fail);
    }
    for (const WorkerTotals& worker : run.workers) {
        EXPECT_EQ(worker.load.active_requests, 0);
        EXPECT_EQ(worker.load.kv_tokens_in_use, 0);
        EXPECT_EQ(worker.cells, 0);
    }
    return run;
}

}  // namespace baton::simulation
