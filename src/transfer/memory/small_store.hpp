#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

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

}  // namespace baton::transfer
