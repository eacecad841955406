#include "transfer/device/batch_cutter.hpp"

#include <utility>

namespace baton::transfer {
namespace {

/// The device has nothing to do until the first batch has been described, so the first few are short.
constexpr std::size_t short_batches = 2;

/// A kernel that moves less than this is not worth its launch.
constexpr std::uint64_t least_kernel_bytes = 8 << 20;
static_assert(least_kernel_bytes >= max_block_bytes);

std::uint64_t block_bytes_of(const ListData& list) {
    if (list.reach.empty()) return 0;
    const BlockRun& run = list.table->runs[0];
    return run.length * run.pieces;
}

/// One span is blocks of any size, end to end.
std::uint64_t common_block_bytes(const ListData& one, const ListData& other) {
    const std::uint64_t bytes = std::max(block_bytes_of(one), block_bytes_of(other));
    const auto suits = [&](const ListData& list) { return block_bytes_of(list) == bytes || list.spans.size() == 1; };
    return bytes <= max_block_bytes && suits(one) && suits(other) ? bytes : 0;
}

Blocks blocks_of(const ListData& list, std::uint64_t block_bytes, std::size_t first, std::size_t count) {
    if (!list.table) {
        return Blocks::packed(list.spans[0].region, list.spans[0].offset + first * block_bytes, block_bytes, count);
    }
    const std::vector<BlockRun>& runs = list.table->runs;
    const auto indices = std::span(list.indices).subspan(first, count);
    Blocks blocks{{runs[0].length, runs[0].count, runs[0].stride, runs[0].pieces, runs[0].piece_stride},
                  {},
                  {indices.begin(), indices.end()}};
    blocks.runs.reserve(runs.size());
    for (std::size_t i = 0; i < runs.size(); ++i)
        blocks.runs.push_back({runs[i].region, list.reach[i], runs[i].offset});
    return blocks;
}

}  // namespace

BatchCutter::BatchCutter(const SpanList& local, const SpanList& remote)
    : uncut_(local, remote), block_bytes_(common_block_bytes(uncut_.local.list(), uncut_.remote.list())) {}

/// Batches take turns on two streams, and one alone is slow. So each stream gets half of the blocks.
std::size_t BatchCutter::take_share(std::size_t most) {
    const auto left = static_cast<std::int64_t>(uncut_.bytes / block_bytes_);
    const auto least = static_cast<std::int64_t>(least_kernel_bytes / block_bytes_);
    const std::int64_t half = std::max((left + behind_) / 2, least);
    const std::int64_t count = std::min(left - half < least ? left : half, static_cast<std::int64_t>(most));
    behind_ = count - behind_;
    return count;
}

Batch BatchCutter::cut(std::uint32_t max_bytes) {
    const std::size_t shortening = short_batches - std::min(batches_, short_batches);
    const bool is_first = batches_++ == 0;
    if (block_bytes_ == 0) {
        Segment segment;
        uncut_.cut(max_bytes, max_batch_extents >> shortening, segment);
        const std::size_t spans = segment.remote.size();
        return {std::move(segment.local), std::move(segment.remote), segment.bytes, spans, is_first, segment.last};
    }
    // Small blocks are copied in little more time than they are described, so these may grow only slowly.
    const std::size_t most = max_batch_blocks - shortening * max_batch_blocks / 4;
    const std::size_t count = take_share(std::min<std::size_t>(most, max_bytes / block_bytes_));
    const std::size_t first = std::exchange(next_block_, next_block_ + count);
    const auto bytes = static_cast<std::uint32_t>(count * block_bytes_);
    uncut_.bytes -= bytes;
    Blocks remote = blocks_of(uncut_.remote.list(), block_bytes_, first, count);
    const std::uint64_t spans = uncut_.remote.list().table ? count * remote.shape.pieces : 1;
    return {blocks_of(uncut_.local.list(), block_bytes_, first, count),
            std::move(remote),
            bytes,
            spans,
            is_first,
            uncut_.bytes == 0};
}

}  // namespace baton::transfer
