#include "measure/transfer/blocks.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <random>

#include "base/error.hpp"
#include "transfer/memory/mapping.hpp"

namespace baton::perf {
namespace {

using transfer::huge_page_bytes;

constexpr std::size_t word_bytes = sizeof(std::uint64_t);

std::uint64_t word_at(std::uint64_t offset, std::uint64_t salt) {
    return (offset / word_bytes + salt) * 0x9e3779b97f4a7c15;
}

std::byte byte_at(std::uint64_t offset, std::uint64_t salt) {
    return static_cast<std::byte>(word_at(offset, salt) >> (offset % word_bytes * 8));
}

bool holds_pattern(std::span<const std::byte> block, std::uint64_t offset, std::uint64_t salt) {
    std::uint64_t differences = 0;
    std::size_t at = 0;
    const auto compare_bytes = [&](std::size_t end) {
        for (; at < end; ++at) differences |= std::to_integer<unsigned>(block[at] ^ byte_at(offset + at, salt));
    };
    compare_bytes(std::min(block.size(), -offset % word_bytes));
    for (; at + word_bytes <= block.size(); at += word_bytes) {
        std::uint64_t word = 0;
        std::memcpy(&word, &block[at], word_bytes);
        differences |= word ^ word_at(offset + at, salt);
    }
    compare_bytes(block.size());
    return differences == 0;
}

Slots draw_slots(const Layout& layout, std::mt19937_64& random) {
    std::vector<bool> taken(layout.slots);
    Slots slots;
    slots.reserve(layout.blocks);
    while (slots.size() < layout.blocks) {
        // The standard's distributions differ between libraries, and two hosts must agree.
        const auto slot = static_cast<std::uint32_t>(random() % layout.slots);
        if (!taken[slot]) slots.push_back(slot);
        taken[slot] = true;
    }
    return slots;
}

}  // namespace

Result<CallerMemory> CallerMemory::allocate(std::size_t size, bool huge_pages) {
    const std::size_t length = std::max(size, size + huge_page_bytes);
    void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return fail_errno(std::format("cannot allocate a pool of {} bytes", size));
    madvise(start, length, huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    const std::span mapping(static_cast<std::byte*>(start), length);
    const std::span bytes = mapping.subspan(-reinterpret_cast<std::uintptr_t>(start) % huge_page_bytes, size);
    for (std::size_t at = 0; at < size; at += 4096) bytes[at] = {};
    return CallerMemory(mapping, bytes);
}

CallerMemory::CallerMemory(CallerMemory&& other) noexcept
    : mapping_(std::exchange(other.mapping_, {})), bytes_(other.bytes_) {}

CallerMemory::~CallerMemory() {
    if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

Result<Layout> Workload::layout(std::uint64_t block_bytes) const {
    if (block_bytes == 0 || misalign > pool_bytes || block_bytes > pool_bytes - misalign) {
        return fail(Errc::invalid_argument, "a block of {} bytes at offset {} does not fit in a pool of {}; see --pool",
                    block_bytes, misalign, pool_bytes);
    }
    const std::uint64_t slots =
        std::min<std::uint64_t>((pool_bytes - misalign) / block_bytes, std::numeric_limits<std::uint32_t>::max());
    const auto blocks =
        std::clamp<std::uint64_t>(std::min<std::uint64_t>(max_bytes / block_bytes, max_blocks), 1, slots);
    return Layout{block_bytes, misalign, static_cast<std::uint32_t>(slots), static_cast<std::uint32_t>(blocks)};
}

Placement::Placement(const Layout& layout, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    from = draw_slots(layout, random);
    to = draw_slots(layout, random);
}

void fill_pool(std::span<std::byte> pool, std::uint64_t salt) {
    std::size_t at = 0;
    for (; at + word_bytes <= pool.size(); at += word_bytes) {
        const std::uint64_t word = word_at(at, salt);
        std::memcpy(&pool[at], &word, word_bytes);
    }
    for (; at < pool.size(); ++at) pool[at] = byte_at(at, salt);
}

Result<> check_blocks(std::span<const std::byte> destination, const Layout& layout, const Placement& placement,
                      std::uint64_t salt) {
    for (std::uint32_t i = 0; i < layout.blocks; ++i) {
        const auto block = destination.subspan(layout.offset(placement.to[i]), layout.block_bytes);
        if (!holds_pattern(block, layout.offset(placement.from[i]), salt)) {
            return fail(Errc::internal, "block {} of {} ({} bytes each) arrived with wrong bytes", i, layout.blocks,
                        layout.block_bytes);
        }
    }
    return {};
}

}  // namespace baton::perf
