#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "transfer/device/device.hpp"
#include "transfer/memory/extent.hpp"

namespace baton::transfer {

/// Between devices on one host a transfer crosses in batches, each of which is one launch of a kernel. The limits
/// bound the wait behind a cancelled one, and let the device start while later batches are still being described.
inline constexpr std::uint32_t max_batch_bytes = 256 << 20;
inline constexpr std::size_t max_batch_extents = 4096;
inline constexpr std::size_t max_batch_blocks = 8192;
/// Larger blocks are named as extents, so that the copy engines can take them.
inline constexpr std::uint64_t max_block_bytes = 1 << 20;

/// Blocks of a table by index. The host checks each run, and only the kernel looks at each index.
struct Blocks {
    struct Run {
        RegionId region = 0;
        std::uint32_t blocks = 0;  ///< How many of its blocks the indices may name.
        std::uint64_t offset = 0;
    };

    Shape shape;
    std::vector<Run> runs;
    std::vector<std::uint32_t> indices;

    /// `count` blocks, end to end and in order.
    static Blocks packed(RegionId region, std::uint64_t offset, std::uint64_t block_bytes, std::size_t count);
};

/// One side of a batch, as it crosses the wire.
using Selection = std::variant<Extents, Blocks>;

/// Its size, or nothing if it is empty or breaks a limit. The functions below take only selections that have one.
std::optional<std::uint32_t> size_of(const Selection& selection);

/// Whether a kernel can copy one to the other.
bool are_alike(const Selection& one, const Selection& other);

/// One that is alike, and lies in one piece at the start of a region.
Selection packed_like(const Selection& selection, RegionId region);

/// Calls `check` with each of its regions, some perhaps again, until that fails.
Result<> for_each_region(const Selection& selection, const std::function<Result<>(RegionId)>& check);

/// A selection as addresses on one device. It refers to the selection.
struct Placed {
    Device* device = nullptr;
    std::variant<IoList, BlockList> memory;
};

/// Checks every range against the memory that `find` gives for its region.
Result<Placed> place(const Selection& selection, const std::function<Result<Allocation>(RegionId)>& find);

/// Starts the copy, on the device of `to`. The two were placed from selections that are alike.
Result<std::unique_ptr<Work>> start_copy(const Placed& to, const Placed& from, bool is_first);

/// The kind of error after which a transfer starts again, through pinned memory.
inline constexpr Errc declined = Errc::incompatible;

}  // namespace baton::transfer
