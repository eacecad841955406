#pragma once

#include <algorithm>
#include <cstdint>

#include "generation/runner.hpp"
#include "scheduling/speed.hpp"

namespace baton::scheduling {

inline constexpr std::uint32_t default_max_requests = 2048;

/// What a worker can hold. It is fixed when the worker starts.
struct Capacity {
    std::uint32_t context_tokens = 0;  ///< The most in one request. No more than `kv_tokens`.
    std::uint32_t kv_tokens = 0;       ///< The KV cache that admitted requests share.
    std::uint32_t parallel = 0;        ///< The most that are admitted at once.
    std::uint32_t chunk_tokens = 0;    ///< See Pace.
    double gap_budget_seconds = 0;
    std::uint32_t piece_tokens = 0;  ///< The most copied in or out at once. At least a chunk, if state cannot be cut.
    std::uint64_t prefix_cache_bytes = 0;
    double lease_seconds = 0;
    generation::CacheShape shape;
    std::uint32_t max_requests = default_max_requests;  ///< The most that are admitted or waiting.
    std::uint32_t tile_tokens = 0;  ///< The largest tile of an image, which is a piece by itself; 0 with no projector.

    /// Pieces that may wait on a prefill worker to be collected: at least four chunks' worth.
    [[nodiscard]] std::size_t offer_slots() const { return std::max(8U, 4 * (chunk_tokens / piece_tokens + 1)); }
    [[nodiscard]] std::size_t offer_bytes() const {
        return offer_slots() * shape.bytes_for(std::max(piece_tokens, tile_tokens));
    }
};

/// What a worker holds now.
struct Load {
    std::uint32_t active_requests = 0;  ///< Admitted or waiting. Each choice that has begun counts.
    std::uint64_t kv_tokens_in_use = 0;
    std::uint64_t kv_tokens_cached = 0;
    Speed speed;
};

}  // namespace baton::scheduling
