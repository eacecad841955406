#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "baton/spans.hpp"

namespace baton::transfer {

/// A span short enough for one segment, as it crosses the wire.
struct Extent {
    RegionId region;
    std::uint32_t length;
    std::uint64_t offset;

    [[nodiscard]] bool fits_in(std::uint64_t size) const { return offset <= size && length <= size - offset; }
};

using Extents = std::vector<Extent>;

inline std::uint64_t total_length(std::span<const Extent> extents) {
    std::uint64_t total = 0;
    for (const Extent& extent : extents) total += extent.length;
    return total;
}

}  // namespace baton::transfer
