#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "measure/serving/results/run.hpp"

// A run's statistics, under the labels and keys of TensorRT-LLM's and vLLM's benchmark_serving.py.
namespace baton::measure {

struct Figure {
    std::string key;
    std::string label;
    double value = 0;
    int decimals = 2;
};

struct Section {
    std::string title;
    std::vector<Figure> figures;
};

struct SummaryOptions {
    std::vector<std::string> metrics{"ttft", "tpot", "itl"};  ///< Of those, e2el, and gap (each request's longest).
    std::vector<double> percentiles{99};
};

/// A metric's values over the requests that succeeded, in milliseconds and in order.
std::vector<double> sorted_ms(const Run& run, std::string_view metric);

/// Interpolates between neighbours, as NumPy does. `sorted` is not empty.
double percentile(std::span<const double> sorted, double percent);

/// Leaves out whatever has no samples.
std::vector<Section> summarize(const Run& run, const SummaryOptions& options);

std::optional<Figure> find_figure(std::span<const Section> summary, std::string_view key);

/// The table, and under it the failures and whatever else casts doubt on it.
std::string format_summary(const Run& run, const SummaryOptions& options);

}  // namespace baton::measure
