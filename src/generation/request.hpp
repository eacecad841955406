#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generation/image.hpp"

namespace baton::generation {

using Token = std::int32_t;

struct LogitBias {
    Token token = 0;
    float bias = 0;
};

/// How the next token is chosen. Each default changes nothing.
struct Sampling {
    float temperature = 1;  ///< 0 is greedy.
    float top_p = 1;        ///< 0 is greedy.
    float min_p = 0;
    std::uint32_t top_k = 0;
    float repetition_penalty = 1;  ///< Applies to tokens of the prompt and the answer.
    float presence_penalty = 0;    ///< These two apply to tokens of the answer.
    float frequency_penalty = 0;
    std::vector<LogitBias> logit_bias;
    std::uint64_t seed = 0;  ///< Drawn at random by the API layer when the client gives none.
};

inline constexpr std::uint32_t max_choices = 128;

/// A choice that another worker began.
struct Begun {
    std::uint32_t choice = 0;
    std::vector<Token> tokens;  ///< Fewer than max_tokens, towards which they count.
};

/// A request for one or more answers to a prompt. Its sender has checked it against the model's limits.
struct Request {
    std::string id;                ///< For logs.
    std::vector<Token> prompt;     ///< Not empty.
    std::uint32_t max_tokens = 1;  ///< For each choice. It may be 0 only with `score_prompt`.
    std::uint32_t min_tokens = 0;  ///< No end token is chosen before this many.
    bool ignore_eos = false;       ///< An end token counts as any other.
    Sampling sampling;
    std::optional<std::uint32_t> top_logprobs;  ///< If set, tokens carry a log-probability and this many alternatives.
    std::string cache_scope;                    ///< Cached prefixes are shared only between requests with the same one.
    /// From 1 to max_choices. The prompt is read once for them all. Choice i has its own sampler, with the seed plus i.
    std::uint32_t choices = 1;
    /// Whether to fill Started::prompt_scores. Such a prompt is read where it is decoded, with no cached prefix.
    bool score_prompt = false;
    std::string grammar;        ///< If not empty, the answer follows it. It is in llguidance's form of Lark.
    std::vector<Image> images;  ///< In order. A prompt with any is not scored, and does not end in a tile.
    /// If not empty, it has `choices` entries, and those are the choices to go on with. Their tokens are not sent
    /// again.
    std::vector<Begun> begun;
};

}  // namespace baton::generation
