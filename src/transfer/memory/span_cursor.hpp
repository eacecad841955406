#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "baton/spans.hpp"
#include "transfer/memory/extent.hpp"

namespace baton::transfer {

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
    std::vector<std::uint32_t>
        reach;  ///< For device memory in a regular table, one past the last block named in each run.

    void note(RegionId region) {
        any_bits |= region;
        all_bits &= region;
    }
    [[nodiscard]] bool touches_device() const { return is_device_region(any_bits); }
    [[nodiscard]] bool is_all_on_device() const { return is_device_region(any_bits & all_bits); }
};

/// A position in a span list, which must outlive it.
class SpanCursor {
public:
    explicit SpanCursor(const SpanList& list) : list_(list.data_.get()) {}

    [[nodiscard]] const ListData& list() const { return *list_; }

    /// Replaces `out` with the next extents, merged where adjacent, and returns their bytes.
    std::uint32_t take(std::uint32_t max_bytes, std::size_t max_extents, Extents& out);

private:
    bool load_next();

    const ListData* list_;
    std::size_t next_item_ = 0;
    Span rest_;  ///< What is left of the current span or piece.
    const BlockRun* run_ = nullptr;
    std::uint64_t piece_start_ = 0;
    std::uint64_t pieces_left_ = 0;
};

/// One piece of a read or write: equally many bytes on each side.
struct Segment {
    Extents local;
    Extents remote;
    std::uint32_t bytes = 0;
    bool last = false;
};

/// What is left of the two sides of a transfer, which must outlive it.
struct Uncut {
    Uncut(const SpanList& local_list, const SpanList& remote_list)
        : local(local_list), remote(remote_list), bytes(local_list.bytes()) {}

    /// Cuts the next segment, as large as the limits allow on both sides.
    void cut(std::uint32_t max_bytes, std::size_t max_extents, Segment& segment);

    SpanCursor local;
    SpanCursor remote;
    std::uint64_t bytes;
};

}  // namespace baton::transfer
