#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "baton/spans.hpp"
#include "transfer/memory/extent.hpp"

namespace baton::transfer {

struct TableData {
    std::vector<BlockRun> runs;
    std::vector<std::uint64_t> ends;  ///< For each run, the number of blocks up to its end.
    std::uint64_t common_count = 0;   ///< The runs' count, if they all have the same.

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
};

/// A position in a span list, which must outlive it.
class SpanCursor {
public:
    explicit SpanCursor(const SpanList& list) : list_(list.data_.get()) {}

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

}  // namespace baton::transfer
