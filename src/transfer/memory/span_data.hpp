#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "baton/spans.hpp"

/// What a BlockTable and a SpanList hold.
namespace baton::transfer {

/// Sums and products of offsets cannot overflow it.
__extension__ using Wide = unsigned __int128;

/// Adds a block to the last run if it keeps that evenly spaced, or else as a run of its own.
inline void append_block(std::vector<BlockRun>& runs, const Span& block) {
    if (!runs.empty()) {
        BlockRun& run = runs.back();
        if (block.region == run.region && block.length == run.length && block.offset >= run.offset) {
            if (run.count == 1) run.stride = block.offset - run.offset;
            if (block.offset - run.offset == Wide{run.count} * run.stride) {
                ++run.count;
                return;
            }
        }
    }
    runs.push_back({.region = block.region, .offset = block.offset, .length = block.length});
}

inline constexpr std::size_t max_regular_runs = 512;

struct TableData {
    std::vector<BlockRun> runs;
    std::vector<std::uint64_t> ends;  ///< For each run, the number of blocks up to its end.
    std::uint64_t common_count = 0;   ///< The runs' count, if they all have the same.
    /// Its runs are few and differ only in where they start, so a kernel can read it as it is.
    bool is_regular = false;

    /// The run that holds a block, and the block's number within it.
    [[nodiscard]] std::pair<const BlockRun&, std::uint64_t> locate(std::uint32_t index) const {
        if (runs.size() == 1) return {runs[0], index};
        if (common_count != 0) return {runs[index / common_count], index % common_count};
        const auto run = static_cast<std::size_t>(std::ranges::upper_bound(ends, index) - ends.begin());
        return {runs[run], index - (ends[run] - runs[run].count)};
    }
};

/// Either plain spans, or blocks of a table.
struct ListData {
    std::vector<Span> spans;
    std::shared_ptr<const TableData> table;
    std::vector<std::uint32_t> indices;
    std::uint64_t bytes = 0;
    RegionId any_bits = 0;  ///< Those that any of its regions' ids has, and that all have.
    RegionId all_bits = ~RegionId{0};
    /// For device memory in a regular table, one past the last block named in each run.
    std::vector<std::uint32_t> reach;

    void note(RegionId region) {
        any_bits |= region;
        all_bits &= region;
    }
    [[nodiscard]] bool touches_device() const { return is_device_region(any_bits); }
    [[nodiscard]] bool is_all_on_device() const { return is_device_region(any_bits & all_bits); }
};

}  // namespace baton::transfer
