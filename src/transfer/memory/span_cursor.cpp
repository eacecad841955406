#include "transfer/memory/span_cursor.hpp"

#include <algorithm>

namespace baton::transfer {

inline bool SpanCursor::load_next() {
    if (!list_->table) {
        if (next_item_ == list_->spans.size()) return false;
        rest_ = list_->spans[next_item_++];
        return true;
    }
    if (pieces_left_ > 0) {
        piece_start_ += run_->piece_stride;
    } else {
        if (next_item_ == list_->indices.size()) return false;
        const auto [run, block] = list_->table->locate(list_->indices[next_item_++]);
        run_ = &run;
        piece_start_ = run.offset + block * run.stride;
        pieces_left_ = run.pieces;
    }
    --pieces_left_;
    rest_ = {run_->region, piece_start_, run_->length};
    return true;
}

std::uint32_t SpanCursor::take(std::uint32_t max_bytes, std::size_t max_extents, Extents& out) {
    out.clear();
    std::uint32_t taken = 0;
    while (taken < max_bytes) {
        if (rest_.length == 0) {
            if (load_next()) continue;
            break;
        }
        const auto length = static_cast<std::uint32_t>(std::min<std::uint64_t>(rest_.length, max_bytes - taken));
        if (!out.empty() && out.back().region == rest_.region &&
            out.back().offset + out.back().length == rest_.offset) {
            out.back().length += length;
        } else if (out.size() < max_extents) {
            out.push_back({rest_.region, length, rest_.offset});
        } else {
            break;
        }
        rest_.offset += length;
        rest_.length -= length;
        taken += length;
    }
    return taken;
}

void Uncut::cut(std::uint32_t max_bytes, std::size_t max_extents, Segment& segment) {
    const SpanCursor before = remote;
    const std::uint32_t most = remote.take(max_bytes, max_extents, segment.remote);
    segment.bytes = local.take(most, max_extents, segment.local);
    if (segment.bytes < most) {
        remote = before;
        remote.take(segment.bytes, max_extents, segment.remote);
    }
    bytes -= segment.bytes;
    segment.last = bytes == 0;
}

}  // namespace baton::transfer
