// Each filter is a least weight, found by selection. llama.cpp's own filters sort, which on a flat distribution takes
// milliseconds for each token.

#include "model/draw.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <iterator>
#include <numbers>
#include <numeric>
#include <vector>

namespace baton::model {
namespace {

using generation::Token;

/// Below this, dividing by the temperature overflows before it changes the choice.
constexpr float least_temperature = 1e-5F;

double sum(std::span<const float> weights) {
    return std::reduce(weights.begin(), weights.end(), 0.0, std::plus<double>());
}

/// 2 to a power of at most 0, to within 3 parts in 10 million, and 0 from -127 down. Unlike a call of std::exp2 it can
/// be vectorised, and that call took 2% of a small model's whole step.
float power_of_two(float power) {
    constexpr float rounder = 0x1.8p23F + 127;  // Adding it leaves the nearest whole power, biased, in the low bits.
    power = std::max(power, -127.0F);
    const float rounded = power + rounder;
    const float rest = (power - (rounded - rounder)) * std::numbers::ln2_v<float>;
    float series = 1.0F / 720;
    for (const float term : {1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1.0F, 1.0F}) series = series * rest + term;
    return series * std::bit_cast<float>(std::bit_cast<std::uint32_t>(rounded) << 23);
}

float least_of_top_k(std::span<const float> scores, std::uint32_t count) {
    if (count == 0 || count >= scores.size()) return -INFINITY;
    std::vector<float> best(count);
    std::ranges::partial_sort_copy(scores, best, std::greater());
    return best.back();
}

/// The least of the fewest weights that add up to `mass`. It reorders them, in linear time.
float least_to_reach(std::span<float> weights, double mass) {
    while (weights.size() > 1) {
        const std::size_t half = weights.size() / 2;
        std::ranges::nth_element(weights, weights.begin() + half, std::greater());
        const double upper = sum(weights.first(half));
        weights = upper >= mass ? weights.first(half) : weights.subspan(half);
        if (upper < mass) mass -= upper;
    }
    return weights.front();
}

}  // namespace

Token draw(std::span<float> scores, const generation::Sampling& sampling, double chance) {
    const float most =
        std::reduce(scores.begin(), scores.end(), scores[0], [](float a, float b) { return std::max(a, b); });
    if (sampling.temperature < least_temperature || sampling.top_p <= 0 || std::isinf(most)) {
        return static_cast<Token>(std::ranges::find(scores, most) - scores.begin());
    }

    // From here on they are weights, and the best is 1.
    const float least_score = least_of_top_k(scores, sampling.top_k);
    const float scale = std::numbers::log2e_v<float> / sampling.temperature;
    for (float& score : scores) score = power_of_two(score < least_score ? -INFINITY : (score - most) * scale);

    float least = sampling.min_p;
    if (sampling.top_p < 1) {
        // All that are lighter than this together weigh less than top-p leaves out.
        const float negligible = (1 - sampling.top_p) / static_cast<float>(scores.size());
        std::vector<float> heavy;
        std::ranges::copy_if(scores, std::back_inserter(heavy), [&](float weight) { return weight > negligible; });
        least = std::max(least, least_to_reach(heavy, sampling.top_p * sum(scores)));
    }
    for (float& weight : scores) weight = weight < least ? 0 : weight;

    double rest = chance * sum(scores);
    Token last_kept = 0;
    for (std::size_t token = 0; token < scores.size() && rest >= 0; ++token) {
        if (scores[token] == 0) continue;
        rest -= scores[token];
        last_kept = static_cast<Token>(token);
    }
    return last_kept;
}

}  // namespace baton::model
