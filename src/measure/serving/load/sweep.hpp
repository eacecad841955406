#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "baton/result.hpp"
#include "measure/serving/load/bench.hpp"

namespace baton::measure {

struct SweepOptions {
    std::vector<double> rates;  ///< Empty to search.
    double good_percent = 90;
    double precision_percent = 10;
    std::uint32_t max_runs = 10;
    bool suggest_ratio = true;
    std::uint32_t decode_workers = 1;
};

/// For each rate tried, whether enough requests met the limits.
using Verdicts = std::map<double, bool>;

std::optional<double> highest_passing(const Verdicts& tried);

/// Doubles or halves until a rate passes and a higher one fails, then bisects until they are close. `tried` is not
/// empty.
std::optional<double> next_rate(const Verdicts& tried, double precision_percent);

/// `baton bench sweep`: prints a line for each rate, and saves all runs so far after each.
Result<> run_sweep(const BenchOptions& options, const SweepOptions& sweep);

}  // namespace baton::measure
