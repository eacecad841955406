#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include "baton/result.hpp"

namespace baton {

/// Names a region within its agent. An agent never gives out the same id twice.
using RegionId = std::uint32_t;

/// The ids of regions in a device's memory have this bit, so that a peer can tell them from the id alone.
inline constexpr RegionId device_region_bit = RegionId{1} << 31;
constexpr bool is_device_region(RegionId region) { return (region & device_region_bit) != 0; }

/// A range of bytes in a region.
struct Span {
    RegionId region = 0;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;

    bool operator==(const Span&) const = default;
};

/// Evenly spaced blocks in one region. Block i starts at `offset + i * stride`, and is made of `pieces` ranges of
/// `length` bytes that start `piece_stride` apart. Several pieces select, say, some heads of every token in a block.
struct BlockRun {
    RegionId region = 0;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
    std::uint64_t count = 1;
    std::uint64_t stride = 0;
    std::uint64_t pieces = 1;
    std::uint64_t piece_stride = 0;
};

namespace transfer {
struct TableData;
struct ListData;
class SpanCursor;
}  // namespace transfer

/// One side of a transfer: bytes in list order. Immutable, cheap to copy, and usable in any number of transfers.
class SpanList {
public:
    SpanList(std::vector<Span> spans);
    SpanList(std::initializer_list<Span> spans) : SpanList(std::vector<Span>(spans)) {}

    /// The sum of the lengths, or the largest std::uint64_t if that or the end of a span overflows.
    [[nodiscard]] std::uint64_t bytes() const;

private:
    friend class BlockTable;
    friend class transfer::SpanCursor;
    explicit SpanList(std::shared_ptr<const transfer::ListData> data) : data_(std::move(data)) {}

    std::shared_ptr<const transfer::ListData> data_;
};

/// A pool of blocks, described once and then moved by index. Its cost grows with the runs, not the blocks.
/// Immutable and cheap to copy. It describes local or remote memory alike, and holds no registration.
class BlockTable {
public:
    /// Numbers the blocks through the runs in order. Fails if a run is empty or its offsets overflow.
    static Result<BlockTable> from_runs(std::vector<BlockRun> runs);

    /// One block for each span. Evenly spaced neighbours are stored as one run.
    static Result<BlockTable> from_spans(std::span<const Span> blocks);

    /// The number of blocks.
    [[nodiscard]] std::uint64_t size() const;

    /// These blocks, in this order. Fails if an index is not below size().
    [[nodiscard]] Result<SpanList> select(std::vector<std::uint32_t> indices) const;

private:
    explicit BlockTable(std::shared_ptr<const transfer::TableData> data) : data_(std::move(data)) {}

    std::shared_ptr<const transfer::TableData> data_;
};

}  // namespace baton
