#pragma once

#include <cstdint>

#include "transfer/memory/extent.hpp"
#include "transfer/memory/span_data.hpp"

namespace baton::transfer {

/// A position in a span list, which must outlive it.
class SpanCursor {
public:
    explicit SpanCursor(const SpanList& list) : list_(list.data_.get()) {}

    [[nodiscard]] const ListData& list() const { return *list_; }

    /// Replaces `out` with the next extents, merged where adjacent, and returns their bytes.
    std::uint32_t take(std::uint32_t max_bytes, std::size_t max_extents, Extents& out);

private:
    bool load_next();
    std::uint32_t take_blocks(std::uint32_t max_bytes, std::size_t max_extents, Extents& out);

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
