#include "model/draw.hpp"

#include <gtest/gtest.h>
#include <llama-cpp.h>

#include <cmath>
#include <random>

namespace baton::model {
namespace {

/// The chance of each token after llama.cpp's own filters.
std::vector<double> expected_shares(const std::vector<float>& scores, const generation::Sampling& sampling) {
    std::vector<llama_token_data> candidates;
    candidates.reserve(scores.size());
    for (const float score : scores) candidates.push_back({static_cast<llama_token>(candidates.size()), score, 0});
    llama_token_data_array array{candidates.data(), candidates.size(), -1, false};
    for (llama_sampler* filter :
         {llama_sampler_init_temp(sampling.temperature), llama_sampler_init_top_k(static_cast<int>(sampling.top_k)),
          llama_sampler_init_top_p(sampling.top_p, 1), llama_sampler_init_min_p(sampling.min_p, 1),
          llama_sampler_init_dist(0)}) {
        llama_sampler_apply(llama_sampler_ptr(filter).get(), &array);
    }
    std::vector<double> shares(scores.size());
    for (const llama_token_data& kept : std::span(array.data, array.size)) shares[kept.id] = kept.p;
    return shares;
}

TEST(Draw, GivesEachTokenTheShareThatLlamaCppDoes) {
    constexpr int steps = 500;
    std::mt19937 random(1);
    std::uniform_real_distribution<float> uniform(0.01F, 1);
    for (int round = 0; round < 300; ++round) {
        std::vector<float> scores(2 + random() % 60);
        for (float& score : scores) score = std::normal_distribution<float>(5, 3)(random);
        scores[random() % scores.size()] = -INFINITY;
        generation::Sampling sampling{.temperature = 3 * uniform(random)};
        if (round % 2 == 0) sampling.top_p = uniform(random);
        if (round % 3 == 0) sampling.top_k = random() % 70;
        if (round % 5 == 0) sampling.min_p = uniform(random);

        const std::vector<double> expected = expected_shares(scores, sampling);
        std::vector<double> shares(scores.size());
        for (int step = 0; step < steps; ++step) {
            std::vector<float> spent = scores;
            shares[draw(spent, sampling, (step + 0.5) / steps)] += 1.0 / steps;
        }
        for (std::size_t token = 0; token < scores.size(); ++token) {
            ASSERT_NEAR(shares[token], expected[token], expected[token] == 0 ? 0 : 1.1 / steps) << round;
        }
    }
}

}  // namespace
}  // namespace baton::model
