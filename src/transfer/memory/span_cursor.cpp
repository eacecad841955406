#include "transfer/memory/span_cursor.hpp"

#include <algorithm>
#include <utility>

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

/// The usual case, at a fraction of the cost: whole blocks of one size, as long as none adjoins the one before.
inline std::uint32_t SpanCursor::take_blocks(std::uint32_t max_bytes, std::size_t max_extents, Extents& out) {
    const TableData& table = *list_->table;
    const std::uint64_t length = table.runs[0].length;
    const std::size_t had = out.size();
    const std::size_t most = std::min({max_bytes / length, max_extents - had, list_->indices.size() - next_item_});
    Extent last = had > 0 ? out.back() : Extent{};
    out.resize(had + most);
    std::size_t count = 0;
    for (const std::uint32_t index : std::span(list_->indices).subspan(next_item_, most)) {
        const auto [run, block] = table.locate(index);
        const Extent next{run.region, static_cast<std::uint32_t>(length), run.offset + block * run.stride};
        if (next.offset == last.offset + last.length && next.region == last.region) break;
        out[had + count++] = last = next;
    }
    out.resize(had + count);
    next_item_ += count;
    return count * length;
}

std::uint32_t SpanCursor::take(std::uint32_t max_bytes, std::size_t max_extents, Extents& out) {
    out.clear();
    std::uint32_t taken = 0;
    bool may_hurry = list_->table && list_->table->is_regular && list_->table->runs[0].pieces == 1;
    while (taken < max_bytes) {
        if (rest_.length == 0) {
            if (std::exchange(may_hurry, false)) taken += take_blocks(max_bytes - taken, max_extents, out);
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
