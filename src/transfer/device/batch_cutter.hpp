#pragma once

#include "transfer/device/selection.hpp"
#include "transfer/memory/span_cursor.hpp"

namespace baton::transfer {

struct Batch {
    Selection local;
    Selection remote;
    std::uint32_t bytes = 0;
    std::uint64_t spans = 0;  ///< On the remote side.
    bool first = false;
    bool last = false;
};

/// Cuts a transfer between devices into batches. The lists must outlive it. A copy keeps its position.
class BatchCutter {
public:
    BatchCutter(const SpanList& local, const SpanList& remote);

    /// `max_bytes` is at least max_block_bytes.
    Batch cut(std::uint32_t max_bytes);

private:
    std::size_t take_share(std::size_t most);

    Uncut uncut_;
    std::uint64_t block_bytes_;  ///< Of both sides, if they can be named as blocks; or else 0.
    std::size_t next_block_ = 0;
    std::size_t batches_ = 0;
    std::int64_t behind_ = 0;  ///< Blocks by which the next batch's stream trails the other.
};

}  // namespace baton::transfer
