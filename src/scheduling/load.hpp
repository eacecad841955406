#pragma once

#include <algorithm>
#include <cstdint>

#include "base/error.hpp"
#include "generation/runner.hpp"
#include "scheduling/speed.hpp"

namespace baton::scheduling {

inline constexpr std::uint32_t default_max_requests = 2048;

/// For the files of all that a worker holds. It is half of what may wait on a link, so images cannot break one.
inline constexpr std::size_t max_held_image_bytes = 256 << 20;

inline std::size_t bytes_of(std::span<const generation::Image> images) {
    std::size_t bytes = 0;
    for (const generation::Image& image : images) bytes += image.file.size();
    return bytes;
}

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
    std::uint32_t buffer_tokens = 0;  ///< What may wait to be collected; 0 for four chunks' worth.
    std::uint64_t ahead_bytes = 0;    ///< Host memory for the KV of requests that are not yet admitted.

    /// Errc::would_block unless a worker can hold so many requests, and so many bytes of their images.
    [[nodiscard]] Result<> check_holds(std::size_t requests, std::size_t image_bytes) const {
        if (requests > max_requests) {
            return fail(Errc::would_block, "a worker holds at most {} requests (--max-requests)", max_requests);
        }
        if (image_bytes <= max_held_image_bytes) return {};
        return fail(Errc::would_block, "a worker holds at most {} MiB of images", max_held_image_bytes >> 20);
    }

    /// What a hand-off of so many tokens moves, if the prefill worker cuts it as this one would.
    [[nodiscard]] std::size_t bytes_to_send(std::uint32_t tokens) const {
        const std::uint32_t pieces = tokens / std::min(chunk_tokens, piece_tokens);
        return shape.bytes_for(tokens) + pieces * (shape.fixed_bytes - shape.state_bytes);
    }

    /// Pieces that may wait on a prefill worker to be collected.
    [[nodiscard]] std::size_t offer_slots() const {
        const std::uint32_t wanted = (buffer_tokens + piece_tokens - 1) / piece_tokens;
        return std::max(8U, wanted > 0 ? wanted : 4 * (chunk_tokens / piece_tokens + 1));
    }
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
    std::uint32_t waiting_requests = 0;  ///< Those of the active ones that have not been admitted.
};

}  // namespace baton::scheduling
