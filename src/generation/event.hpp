#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "baton/result.hpp"
#include "generation/request.hpp"

namespace baton::generation {

/// How the prompt was read. It comes once, just before the first token.
struct Started {
    bool remote_prefill = false;  ///< Whether any of the prompt's KV cache came from a prefill worker.
    std::string backend;          ///< These two are empty if none did.
    std::string transport;
    std::uint32_t transferred_tokens = 0;
    std::uint64_t transferred_bytes = 0;
    std::string decode_worker;
    std::string fallback;             ///< Why a hand-off was given up, if one was.
    std::uint32_t cached_tokens = 0;  ///< Of the prompt, which the decode worker had already.
};

struct Alternative {
    Token token = 0;
    float logprob = 0;
};

enum class Finish : std::uint8_t {
    stop,    ///< This token is the model's end token. It counts as generated, and has no text.
    length,  ///< This token is number max_tokens.
};

struct Generated {
    Token token = 0;
    float logprob = 0;  ///< Of the model's own distribution, before penalties and temperature. Only if asked for.
    std::vector<Alternative> alternatives;  ///< Likeliest first.
    std::optional<Finish> finish;           ///< Set on the last token.
};

/// A generation is Started and then tokens up to one with `finish`. An Error may end it at any point.
using Event = std::variant<Started, Generated, Error>;

inline bool is_last(const Event& event) {
    const auto* token = std::get_if<Generated>(&event);
    return token != nullptr ? token->finish.has_value() : std::holds_alternative<Error>(event);
}

}  // namespace baton::generation
