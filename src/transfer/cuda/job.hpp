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
inline constexpr unsigned loads_in_flight = 8;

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

/// The address of a byte of the side's nth block, or 0 if its index lies outside what was checked.
BATON_ON_DEVICE inline Address address_in(const BlockSide& side, const Origin* origins, unsigned nth, unsigned byte) {
    const unsigned index = side.indices[nth];
    const unsigned run = index / side.run_blocks;
    const unsigned block = index % side.run_blocks;
    if (run >= side.origin_count || block >= origins[run].blocks) return 0;
    return origins[run].base + block * side.stride + byte / side.length * side.piece_stride + byte % side.length;
}

/// `to` and `from` hold the same as the sides' origins.
BATON_ON_DEVICE inline Unit unit_of(const Job& job, const Origin* to, const Origin* from, unsigned number) {
    if (job.list != nullptr) return job.list[number];
    const unsigned nth = number / job.block_units;
    const unsigned in_block = number % job.block_units;
    const unsigned in_stretch = in_block % job.stretch_units * job.unit_bytes;
    const unsigned byte = in_block / job.stretch_units * job.stretch_bytes + in_stretch;
    const unsigned left = job.stretch_bytes - in_stretch;
    Unit unit{address_in(job.to, to, nth, byte), address_in(job.from, from, nth, byte),
              left < job.unit_bytes ? left : job.unit_bytes};
    if (unit.to == 0 || unit.from == 0) unit.bytes = 0;
    return unit;
}

}  // namespace baton::transfer::cuda
