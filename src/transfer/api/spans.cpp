#include "baton/spans.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <tuple>

#include "base/error.hpp"
#include "transfer/memory/span_data.hpp"

namespace baton {
namespace {

using transfer::Wide;
constexpr std::uint64_t largest = std::numeric_limits<std::uint64_t>::max();
constexpr std::uint64_t max_blocks = std::uint64_t{1} << 32;

std::uint64_t saturate(Wide value) { return value > largest ? largest : static_cast<std::uint64_t>(value); }

bool overflows(const BlockRun& run) {
    const Wide end = Wide{run.offset} + run.length + saturate(Wide{run.count - 1} * run.stride) +
                     saturate(Wide{run.pieces - 1} * run.piece_stride);
    return end >= largest || Wide{run.pieces} * run.length >= largest;
}

bool is_regular(std::span<const BlockRun> runs) {
    const auto shape = [](const BlockRun& run) {
        return std::tie(run.length, run.count, run.stride, run.pieces, run.piece_stride);
    };
    return !runs.empty() && runs.size() <= transfer::max_regular_runs && runs.size() * runs[0].count < max_blocks &&
           std::ranges::all_of(runs, [&](const BlockRun& run) { return shape(run) == shape(runs[0]); });
}

// These two sum up a list of blocks, or return an index that is not in its table.

std::optional<std::uint32_t> survey(transfer::ListData& list) {
    const transfer::TableData& table = *list.table;
    Wide bytes = 0;
    for (const std::uint32_t index : list.indices) {
        if (table.ends.empty() || index >= table.ends.back()) return index;
        const BlockRun& run = table.locate(index).first;
        bytes += run.pieces * run.length;
        list.note(run.region);
    }
    list.bytes = saturate(bytes);
    return std::nullopt;
}

/// A device copies a block in three nanoseconds, so this must take far less.
std::optional<std::uint32_t> survey_regular(transfer::ListData& list) {
    const std::vector<BlockRun>& runs = list.table->runs;
    const std::uint64_t blocks = list.table->ends.back();
    const std::uint64_t count = runs[0].count;
    // For 32-bit numbers, the top half of (n + 1) times this is exactly n / count.
    const std::uint64_t reciprocal = largest / count;
    std::array<std::uint32_t, transfer::max_regular_runs> ends;
    std::fill_n(ends.begin(), runs.size(), 0);
    for (const std::uint32_t index : list.indices) {
        if (index >= blocks) return index;
        std::uint32_t& end = ends[Wide{index + 1} * reciprocal >> 64];
        if (index >= end) end = index + 1;
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
        if (ends[i] == 0) continue;
        ends[i] -= i * count;
        list.note(runs[i].region);
    }
    if (list.is_all_on_device()) list.reach.assign(ends.begin(), ends.begin() + runs.size());
    list.bytes = saturate(Wide{runs[0].pieces * runs[0].length} * list.indices.size());
    return std::nullopt;
}

}  // namespace

SpanList::SpanList(std::vector<Span> spans) {
    auto list = std::make_shared<transfer::ListData>();
    Wide bytes = 0;
    for (const Span& span : spans) {
        // The far part of a span that wraps around would name the start of its region.
        bytes += span.length > largest - span.offset ? largest : span.length;
        list->note(span.region);
    }
    list->spans = std::move(spans);
    list->bytes = saturate(bytes);
    data_ = std::move(list);
}

std::uint64_t SpanList::bytes() const { return data_->bytes; }

Result<BlockTable> BlockTable::from_runs(std::vector<BlockRun> runs) {
    auto table = std::make_shared<transfer::TableData>();
    table->ends.reserve(runs.size());
    table->common_count = runs.empty() ? 0 : runs[0].count;
    std::uint64_t blocks = 0;
    for (const BlockRun& run : runs) {
        const std::size_t number = table->ends.size();
        if (run.count == 0 || run.pieces == 0 || run.length == 0) {
            return fail(Errc::invalid_argument, "run {} of the block table has a zero count, length or pieces", number);
        }
        if (overflows(run)) {
            return fail(Errc::out_of_range, "the offsets of run {} of the block table overflow", number);
        }
        if (run.count > max_blocks - blocks) return fail(Errc::out_of_range, "a block table holds at most 2^32 blocks");
        blocks += run.count;
        table->ends.push_back(blocks);
        if (run.count != table->common_count) table->common_count = 0;
    }
    table->is_regular = is_regular(runs);
    table->runs = std::move(runs);
    return BlockTable(std::move(table));
}

Result<BlockTable> BlockTable::from_spans(std::span<const Span> blocks) {
    std::vector<BlockRun> runs;
    for (const Span& block : blocks) transfer::append_block(runs, block);
    return from_runs(std::move(runs));
}

std::uint64_t BlockTable::size() const { return data_->ends.empty() ? 0 : data_->ends.back(); }

Result<SpanList> BlockTable::select(std::vector<std::uint32_t> indices) const {
    transfer::ListData list{.table = data_, .indices = std::move(indices)};
    if (const auto stray = data_->is_regular ? survey_regular(list) : survey(list)) {
        return fail(Errc::out_of_range, "block {} is not in a table of {} blocks", *stray, size());
    }
    return SpanList(std::make_shared<const transfer::ListData>(std::move(list)));
}

}  // namespace baton
