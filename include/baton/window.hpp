#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "baton/spans.hpp"

/// Not for callers. It is in a public header so that a direct put compiles to a few instructions in theirs.
namespace baton::transfer {

/// Stores a put where another thread or process may be watching. An aligned 8-byte word changes at once, and after
/// all earlier puts, so that it can serve as a flag.
inline void store_small(std::byte* to, std::span<const std::byte> bytes) {
    std::uint64_t word = 0;
    if (bytes.size() == sizeof word && reinterpret_cast<std::uintptr_t>(to) % sizeof word == 0) [[likely]] {
        std::memcpy(&word, bytes.data(), sizeof word);
        std::atomic_ref(*reinterpret_cast<std::uint64_t*>(to)).store(word, std::memory_order_release);
    } else {
        std::ranges::copy(bytes, to);
    }
}

/// A peer's put_short region, mapped here. The empty one takes no put.
struct Window {
    RegionId region = 0;
    std::span<std::byte> bytes;

    /// False if the put is not within this window.
    [[nodiscard]] bool put(RegionId to, std::uint64_t offset, std::span<const std::byte> data) const {
        if (to != region || offset >= bytes.size() || data.size() > bytes.size() - offset) [[unlikely]] {
            return false;
        }
        store_small(bytes.data() + offset, data);
        return true;
    }
};

}  // namespace baton::transfer
