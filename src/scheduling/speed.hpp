#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "generation/runner.hpp"

namespace baton::scheduling {

using generation::Range;

/// How much there is to do in a step.
struct Work {
    double tokens = 0;
    double attended = 0;  ///< For each token, the positions before it.
    double outputs = 0;   ///< Tokens whose logits are wanted.
    double deepest = 0;   ///< The longest context of any token.

    /// To score a prompt takes the logits of every token.
    static Work reading(Range range, bool scores = false) {
        const auto count = static_cast<double>(range.size());
        return {count, count * (range.begin / 2.0 + range.end / 2.0), scores ? count : 0,
                static_cast<double>(range.end)};
    }
    static Work decoding(double streams, double positions) {
        return {streams, positions, streams, streams > 0 ? positions / streams : 0};
    }

    Work operator+(const Work& other) const {
        return {tokens + other.tokens, attended + other.attended, outputs + other.outputs,
                std::max(deepest, other.deepest)};
    }
};

/// Predicts how long a worker takes over a step, in seconds.
struct Speed {
    /// From this many tokens llama.cpp hands a step to BLAS, or to an accelerator, and other rates apply.
    static constexpr std::uint32_t large_step_tokens = 32;

    struct Rates {
        double token = 0;
        double step = 0;
        double output = 0;
        double attended = 0;
    };
    Rates small;
    Rates large;

    [[nodiscard]] double of(const Work& work) const {
        const Rates& rates = work.tokens < large_step_tokens ? small : large;
        return rates.step + rates.token * work.tokens + rates.output * work.outputs + rates.attended * work.attended;
    }

    /// The time to read a range in steps of `step_tokens`, each of which also does `beside`.
    [[nodiscard]] double to_read(Range range, std::uint32_t step_tokens, const Work& beside = {}) const;
};

/// Fits a Speed to the steps that a worker has run, the latest counting most.
class SpeedMeter {
public:
    void observe(const Work& work, double seconds);
    [[nodiscard]] const Speed& speed() const { return speed_; }

private:
    /// The normal equations of a least-squares fit.
    struct Sums {
        std::array<std::array<double, 4>, 4> products{};
        std::array<double, 4> targets{};
    };

    Sums small_;
    Sums large_;
    Speed speed_;
};

}  // namespace baton::scheduling
