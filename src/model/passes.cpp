#include "model/passes.hpp"

namespace baton::model {
namespace {

constexpr std::size_t tile_tokens = 64;

}  // namespace

std::vector<std::size_t> early_passes(std::span<const generation::Slice> slices, std::uint32_t width) {
    std::size_t streams = 0;
    std::size_t stream_cells = 0;
    std::size_t other_tokens = 0;
    for (const generation::Slice& slice : slices) {
        if (other_tokens == 0 && slice.tokens.size() == 1 && slice.wants_logits) {
            ++streams;
            stream_cells += slice.position;
        } else {
            other_tokens += slice.tokens.size();
        }
    }
    // Another pass reads the weights again, which a tile's work on `width` cells or more repays.
    if (streams < tile_tokens && (other_tokens < tile_tokens || stream_cells < width)) return {};
    std::vector<std::size_t> passes;
    for (std::size_t left = (streams + tile_tokens - 2) / (tile_tokens - 1); left > 0; --left) {
        streams -= passes.emplace_back(streams / left);
    }
    if (other_tokens == 0) passes.pop_back();
    return passes;
}

}  // namespace baton::model
