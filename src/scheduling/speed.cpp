#include "scheduling/speed.hpp"

#include <algorithm>
#include <cmath>

namespace baton::scheduling {
namespace {

/// What is left of an observation after each later one.
constexpr double memory = 0.995;
constexpr int sweeps = 20;

}  // namespace

double Speed::to_read(Range range, std::uint32_t step_tokens, const Work& beside) const {
    if (range.size() == 0) return 0;
    const double steps = std::ceil(static_cast<double>(range.size()) / step_tokens);
    const Work whole = Work::reading(range);
    return steps * of(beside + Work{whole.tokens / steps, whole.attended / steps, 0});
}

void SpeedMeter::observe(const Work& work, double seconds) {
    const bool is_large = work.tokens >= Speed::large_step_tokens;
    Sums& sums = is_large ? large_ : small_;
    Speed::Rates& rates = is_large ? speed_.large : speed_.small;

    // Errors are relative to the time taken, so that a step during which the process was paused counts for little.
    const double scale = 1 / std::max(seconds, 1e-7);
    const std::array x{work.tokens * scale, scale, work.outputs * scale, work.attended * scale};
    for (std::size_t i = 0; i < x.size(); ++i) {
        sums.targets[i] = memory * sums.targets[i] + x[i];
        for (std::size_t j = 0; j < x.size(); ++j) sums.products[i][j] = memory * sums.products[i][j] + x[i] * x[j];
    }

    // Coordinate descent from the last fit keeps every rate non-negative, and leaves alone what the data do not settle.
    std::array fit{rates.token, rates.step, rates.output, rates.attended};
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        for (std::size_t i = 0; i < fit.size(); ++i) {
            if (sums.products[i][i] < 1e-9) continue;
            double rest = sums.targets[i];
            for (std::size_t j = 0; j < fit.size(); ++j) rest -= sums.products[i][j] * fit[j];
            fit[i] = std::max(0.0, fit[i] + rest / sums.products[i][i]);
        }
    }
    rates = {fit[0], fit[1], fit[2], fit[3]};
}

}  // namespace baton::scheduling
