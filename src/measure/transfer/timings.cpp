#include "measure/transfer/timings.hpp"

#include <hdr/hdr_histogram.h>

#include "base/error.hpp"

namespace baton::perf {
namespace {

using Picoseconds = std::chrono::duration<std::int64_t, std::pico>;

constexpr Picoseconds longest = std::chrono::hours(1);
constexpr int significant_digits = 3;

hdr_histogram* make_histogram() {
    hdr_histogram* histogram = nullptr;
    check(hdr_init(1, longest.count(), significant_digits, &histogram) == 0, "there is memory for a histogram");
    return histogram;
}

}  // namespace

Timings::Timings() : picoseconds_(make_histogram(), hdr_close) {}

void Timings::sample(Duration time, std::uint64_t count) {
    hdr_record_value(picoseconds_.get(), std::min<Picoseconds>(time, longest).count() / std::int64_t(count));
}

void Timings::end_round(Duration time, std::uint64_t count) { rounds_.push_back(seconds(time) * 1e9 / count); }

double Timings::typical_ns() const {
    std::vector<double> sorted = rounds_;
    std::ranges::sort(sorted);
    return (sorted.at((sorted.size() - 1) / 2) + sorted.at(sorted.size() / 2)) / 2;
}

double Timings::percentile_ns(double percent) const {
    return hdr_value_at_percentile(picoseconds_.get(), percent) / 1e3;
}

}  // namespace baton::perf
