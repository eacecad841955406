#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/clock.hpp"
#include "baton/result.hpp"

struct hdr_histogram;  // NOLINT(readability-identifier-naming): HdrHistogram names it.

namespace baton::perf {

/// The times of one kind of operation, gathered in rounds. One thread.
class Timings {
public:
    Timings();

    /// Adds one sample to the percentiles: `count` operations that took `time` together.
    void sample(Duration time, std::uint64_t count);
    void end_round(Duration time, std::uint64_t count);

    /// Nanoseconds an operation, averaged within each round.
    [[nodiscard]] const std::vector<double>& rounds() const { return rounds_; }
    /// The median of rounds(), which is finer than the clock's tick and ignores a round that was interrupted.
    [[nodiscard]] double typical_ns() const;
    [[nodiscard]] double percentile_ns(double percent) const;

private:
    std::unique_ptr<hdr_histogram, void (*)(hdr_histogram*)> picoseconds_;
    std::vector<double> rounds_;
};

struct Rounds {
    std::uint32_t warm_up = 2;
    std::uint32_t timed = 9;
    /// How long a round of small messages lasts. A round of blocks is one transfer.
    std::uint32_t milliseconds = 20;
};

/// Calls `round(timings)`, which returns a Result, for every round, and keeps the times of the timed ones.
Result<Timings> run_rounds(const Rounds& rounds, auto round) {
    Timings discarded;
    Timings kept;
    for (std::uint32_t i = 0; i < rounds.warm_up + rounds.timed; ++i) {
        if (Result<> done = round(i < rounds.warm_up ? discarded : kept); !done) return std::unexpected(done.error());
    }
    return kept;
}

}  // namespace baton::perf
