#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "generation/runner.hpp"

namespace baton::model {

/// From 64 tokens in a pass, llama.cpp's attention on a processor works in tiles, where each token pays for the cells
/// of all 64. That suits a prompt, whose tokens share their cells, but multiplies the work of streams, which do not.
///
/// Gives how many streams, from the front of `slices`, go in each pass before the one that takes the rest. `width` is
/// that of the model's embeddings.
std::vector<std::size_t> early_passes(std::span<const generation::Slice> slices, std::uint32_t width);

}  // namespace baton::model
