#pragma once

#include <memory>
#include <span>

#include "generation/runner.hpp"

namespace baton::model {

class Grammar;

/// Fills in the log-probability of `chosen.token` and the likeliest alternatives. The runner scores prompts with it.
void add_logprobs(generation::Generated& chosen, std::span<const float> logits, std::size_t alternatives);

/// The order is: bias, penalties, grammar, temperature, top-k, top-p, min-p. Each draw depends only on the seed and on
/// the token's number in the answer. Tokens in the request are within the vocabulary; `end_tokens` outlives the
/// sampler. If the request has a grammar and `compiled` is null, the answer is stuck at once.
std::unique_ptr<generation::Sampler> make_sampler(const generation::Request& request,
                                                  std::span<const generation::Token> end_tokens,
                                                  std::shared_ptr<const Grammar> compiled = nullptr);

}  // namespace baton::model
