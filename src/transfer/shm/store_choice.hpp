#pragma once

#include <algorithm>
#include <cstddef>

#include "base/clock.hpp"
#include "transfer/memory/copy.hpp"

namespace baton::transfer::shm {

/// How to fill a ring. Between cores that share a cache, ordinary stores are best. Between cores that do not, each line
/// must first be taken back from the reader, and streaming past the cache is up to three times quicker. Threads move,
/// so now and then a slice is filled the other way, and timed against the one before it.
class StoreChoice {
public:
    /// Calls `fill(stores)` for a slice of this size. `now` is the clock.
    void fill(std::size_t bytes, auto fill, auto now) {
        if (bytes < least_bytes) return fill(Stores::cached);
        const bool streams = votes_ > 0;
        const unsigned turn = slices_++ % slices_between_trials;
        if (turn > 1) return fill(streams ? Stores::streaming : Stores::cached);

        const bool streams_now = streams == (turn == 0);
        const Time start = now();
        fill(streams_now ? Stores::streaming : Stores::cached);
        (streams_now ? streaming_cost_ : cached_cost_) = seconds(now() - start) / static_cast<double>(bytes);
        if (turn == 1) votes_ = std::clamp(votes_ + (cached_cost_ > margin * streaming_cost_ ? 1 : -1), -1, 2);
    }

private:
    static constexpr std::size_t least_bytes = 16 << 10;
    static constexpr unsigned slices_between_trials = 32;
    /// Streaming also costs the reader, who must then go to main memory.
    static constexpr double margin = 1.2;

    unsigned slices_ = 0;
    int votes_ = 0;
    double cached_cost_ = 0;
    double streaming_cost_ = 0;
};

}  // namespace baton::transfer::shm
