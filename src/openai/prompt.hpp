#pragma once

#include <span>
#include <string>
#include <vector>

#include "openai/fields.hpp"

// From a request's text to its tokens. These block, so any thread but the I/O thread.
namespace baton::openai {

using Tokens = std::vector<generation::Token>;

inline constexpr std::string_view context_exceeded = "context_length_exceeded";

std::unexpected<http::Response> prompt_too_long(std::string_view param, std::size_t limit);

/// Adds no token of its own: a chat template writes any beginning token itself.
OrRefusal<Tokens> tokenize(std::string_view text, std::string_view param, std::size_t limit, const ServedModel& model);

/// Valid UTF-8, with special tokens by their names.
std::string detokenize(const Tokens& tokens, const ServedModel& model);

OrRefusal<Tokens> read_token_ids(std::span<const json::value> list, std::string_view param, const ServedModel& model);

OrRefusal<std::string> render_chat(const json::object& variables, const ServedModel& model);

/// The one or more prompts in `prompt`, each for completion_prompt().
std::span<const json::value> read_prompts(Fields& request);
OrRefusal<Tokens> completion_prompt(const json::value& prompt, const ServedModel& model);

}  // namespace baton::openai
