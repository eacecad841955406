#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "baton/result.hpp"

/// Paged-KV traffic, whatever moves it: pools of blocks, where a round's blocks lie, and what they must hold.
namespace baton::perf {

/// Private memory such as a caller would bring, with every page present.
class CallerMemory {
public:
    static Result<CallerMemory> allocate(std::size_t size, bool huge_pages);

    CallerMemory(CallerMemory&& other) noexcept;
    CallerMemory& operator=(CallerMemory&&) = delete;
    ~CallerMemory();

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

private:
    CallerMemory(std::span<std::byte> mapping, std::span<std::byte> bytes) : mapping_(mapping), bytes_(bytes) {}

    std::span<std::byte> mapping_;
    std::span<std::byte> bytes_;
};

/// How a pool is cut into blocks, and how many of them one transfer moves.
struct Layout {
    std::uint64_t block_bytes = 0;
    std::uint64_t first_offset = 0;
    std::uint32_t slots = 0;
    std::uint32_t blocks = 0;

    [[nodiscard]] std::uint64_t offset(std::uint32_t slot) const { return first_offset + slot * block_bytes; }
    [[nodiscard]] std::uint64_t transfer_bytes() const { return blocks * block_bytes; }
};

struct Workload {
    std::uint64_t pool_bytes = 256 << 20;
    /// A transfer has as many blocks as both limits allow, and at least one.
    std::uint64_t max_bytes = 64 << 20;
    std::uint32_t max_blocks = 16384;
    /// How far the first block is from the start of its pool.
    std::uint64_t misalign = 0;

    /// Fails if no such block fits in the pool.
    [[nodiscard]] Result<Layout> layout(std::uint64_t block_bytes) const;
};

using Slots = std::vector<std::uint32_t>;

/// One round's blocks: slot `from[i]` of the source goes to slot `to[i]` of the destination.
struct Placement {
    /// Distinct random slots. The same seed gives the same slots on any machine.
    Placement(const Layout& layout, std::uint64_t seed);

    Slots from;
    Slots to;
};

/// Gives every 8 bytes of a source pool a value of their own, which depends on `salt`.
void fill_pool(std::span<std::byte> pool, std::uint64_t salt);

/// Checks every byte that a round moved into `destination` out of a pool that was filled with `salt`.
Result<> check_blocks(std::span<const std::byte> destination, const Layout& layout, const Placement& placement,
                      std::uint64_t salt);

}  // namespace baton::perf
