#pragma once

#include <span>

#include "generation/request.hpp"

namespace baton::model {

/// Draws a token after temperature, top-k, top-p and min-p, in that order. Tokens that tie with the last one that a
/// filter keeps are kept too. `scores` has no NaN or plus infinity, and is used up. `chance` is uniform on [0, 1).
generation::Token draw(std::span<float> scores, const generation::Sampling& sampling, double chance);

}  // namespace baton::model
