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

/// One chunk of a hand-off, or several in a row.
struct ChunkTimes {
    std::uint32_t tokens = 0;
    std::uint64_t bytes = 0;
    double offered = 0;
    double began = 0;  ///< These two are of its transfer.
    double ended = 0;
};

/// When things happened, in seconds since the decode worker got the request.
struct Phases {
    static constexpr std::size_t max_chunks = 64;

    double admitted = 0;
    double prompt_present = 0;
    double first_token = 0;
    std::string prefill_worker;      ///< The last that a chunk came from, if any did.
    double transfer_seconds = 0;     ///< How long bytes were on their way, all told.
    std::vector<ChunkTimes> chunks;  ///< To stay within max_chunks, earlier ones are merged.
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
    Phases phases;
};

/// The decode worker was lost, and another has taken over. It may come before Started, and more than once.
struct Resumed {
    std::string decode_worker;  ///< The new one.
    std::string reason;
};

/// A generation is Started and then, for each choice, tokens up to one with `finish`. The choices' tokens come mixed.
/// An Error may end it, all choices at once, at any point.
using Event = std::variant<Started, Generated, Error, Resumed>;

inline bool is_last(const Event& event) {
    if (const auto* token = std::get_if<Generated>(&event)) return token->finish && !token->others_go_on;
    if (const auto* started = std::get_if<Started>(&event)) return started->ends;
    return std::holds_alternative<Error>(event);
}

}  // namespace baton::generation
