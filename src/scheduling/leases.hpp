#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "generation/runner.hpp"

namespace baton::scheduling {

using generation::Range;
using JobId = std::uint64_t;

/// The slots that finished chunks wait in until they are collected, which bound the memory of chunks in flight.
/// A lease keeps a chunk's bytes in place until it is released or expires. Scheduler thread only.
class Leases {
public:
    /// `memory` is divided into the slots, and may be empty on a worker that offers nothing.
    Leases(std::span<std::byte> memory, std::size_t slot_count, Duration lifetime);

    /// Whether grant() would succeed. No job gets more than half the slots, so a stalled one does not stop the rest.
    [[nodiscard]] bool has_slot_for(JobId job) const;
    std::span<std::byte> grant(JobId job, Range range, Time now);

    /// A job whose chunks are being collected is making progress, so this renews its other leases.
    void release(JobId job, Range range, Time now);
    void release_all(JobId job);

    /// A job that holds an expired lease, if there is one.
    [[nodiscard]] std::optional<JobId> expired(Time now) const;
    [[nodiscard]] Time next_expiry() const;
    [[nodiscard]] std::uint64_t tokens() const;

private:
    struct Lease {
        JobId job = 0;
        Range range;
        Time expiry;
        std::span<std::byte> slot;
    };

    Duration lifetime_;
    std::vector<std::span<std::byte>> free_;  ///< Last freed first out, so that a quiet worker touches few.
    std::vector<Lease> held_;
};

}  // namespace baton::scheduling
