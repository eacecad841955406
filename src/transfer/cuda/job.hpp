#pragma once

// The kernel's argument, and the arithmetic that turns it into addresses. The device's compiler reads this file too,
// with no standard library.

#ifdef __CUDA_ARCH__
#define BATON_ON_DEVICE __attribute__((device))
#else
#define BATON_ON_DEVICE
#endif

namespace baton::transfer::cuda {

using Address = unsigned long long;

inline constexpr unsigned block_threads = 1024;
inline constexpr unsigned max_origins = 512;
/// Each thread has this many loads of 16 bytes in flight.
inline constexpr unsigned loads_in_flight = 4;

/// What a few neighbouring threads copy together.
struct Unit {
    Address to;
    Address from;
    unsigned bytes;
};

/// Where a run of blocks starts, and how many of them the host has checked. The kernel goes no further.
struct Origin {
    Address base;
    Address blocks;
};

/// Blocks named by index. Each run has `run_blocks` blocks, and each block is pieces of `length` bytes.
struct BlockSide {
    const Origin* origins;
    const unsigned* indices;
    Address stride;
    Address piece_stride;
    unsigned origin_count;
    unsigned run_blocks;
    unsigned length;
};

/// A list of units, or else two sides from which the kernel works them out.
struct Job {
    const Unit* list;
    BlockSide to;
    BlockSide from;
    unsigned units;
    unsigned lanes;          ///< Threads for each unit: a power of two.
    unsigned stretch_bytes;  ///< A block is stretches of this size, each in one piece on both sides.
    unsigned unit_bytes;     ///< A stretch is units of this size, but for its last.
    unsigned stretch_units;
    unsigned block_units;
};

/// A unit's part of the job's lists: the unit itself, or else the indices of its two blocks.
BATON_ON_DEVICE inline Unit fetch(const Job& job, unsigned number) {
    if (job.list != nullptr) return job.list[number];
    return {job.to.indices[number / job.block_units], job.from.indices[number / job.block_units], 0};
}

/// The address of a byte of a block, or 0 if the index lies outside what was checked.
BATON_ON_DEVICE inline Address address_in(const BlockSide& side, const Origin* origins, unsigned index, unsigned byte) {
    const unsigned run = index / side.run_blocks;
    const unsigned block = index % side.run_blocks;
    if (run >= side.origin_count || block >= origins[run].blocks) return 0;
    return origins[run].base + block * side.stride + byte / side.length * side.piece_stride + byte % side.length;
}

/// `to` and `from` hold the same as the sides' origins.
BATON_ON_DEVICE inline Unit unit_of(const Job& job, const Origin* to, const Origin* from, unsigned number,
                                    Unit fetched) {
    if (job.list != nullptr) return fetched;
    const unsigned in_block = number % job.block_units;
    const unsigned in_stretch = in_block % job.stretch_units * job.unit_bytes;
    const unsigned byte = in_block / job.stretch_units * job.stretch_bytes + in_stretch;
    const unsigned left = job.stretch_bytes - in_stretch;
    Unit unit{address_in(job.to, to, fetched.to, byte), address_in(job.from, from, fetched.from, byte),
              left < job.unit_bytes ? left : job.unit_bytes};
    if (unit.to == 0 || unit.from == 0) unit.bytes = 0;
    return unit;
}

}  // namespace baton::transfer::cuda
