#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "baton/result.hpp"
#include "generation/request.hpp"

namespace baton::generation {

struct Alternative {
    Token token = 0;
    float logprob = 0;
};

enum class Finish : std::uint8_t {
    stop,    ///< This token is the model's end token. It counts as generated, and has no text.
    length,  ///< This token is number max_tokens.
    stuck,   ///< The grammar could not be followed, so the answer has failed. The token means nothing.
};

struct Generated {
    Token token = 0;
    float logprob = 0;  ///< Of the model's own distribution, before penalties and temperature. Only if asked for.
    std::vector<Alternative> alternatives;  ///< Likeliest first.
    std::optional<Finish> finish;           ///< Set on the last token of its choice.
    std::uint32_t choice = 0;
    bool others_go_on = false;  ///< With `finish`: whether another choice has yet to finish.
};

/// How the prompt was read. It comes once, just before the first token of any choice.
struct Started {
    bool remote_prefill = false;  ///< Whether any of the prompt's KV cache came from a prefill worker.
    std::string backend;          ///< These two are empty if none did.
    std::string transport;
    std::uint32_t transferred_tokens = 0;
    std::uint64_t transferred_bytes = 0;
    std::string decode_worker;
    std::string fallback;             ///< Why a hand-off was given up, if one was.
    std::uint32_t cached_tokens = 0;  ///< Of the prompt, which the decode worker had already.
    /// With Request::score_prompt: the prompt's tokens from the second on, each with its log-probability given those
    /// before it, and with Request::top_logprobs alternatives.
    std::vector<Generated> prompt_scores;
    bool ends = false;  ///< Set if max_tokens is 0: no token follows, for any choice.
};

/// A generation is Started and then, for each choice, tokens up to one with `finish`. The choices' tokens come mixed.
/// An Error may end it, all choices at once, at any point.
using Event = std::variant<Started, Generated, Error>;

inline bool is_last(const Event& event) {
    if (const auto* token = std::get_if<Generated>(&event)) return token->finish && !token->others_go_on;
    const auto* started = std::get_if<Started>(&event);
    return started == nullptr || started->ends;
}

}  // namespace baton::generation
