#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/vocabulary.hpp"
#include "openai/markup.hpp"

namespace baton::openai {

/// Patterns, the same in a call's frame as in the JSON of its schemas, so that llguidance can follow both at once.
inline constexpr std::string_view json_comma = ", ?";
inline constexpr std::string_view json_colon = ": ?";

/// What an answer may be. The schemas are JSON text.
struct AnswerShape {
    const Layout& layout;
    std::span<const std::string> arguments;  ///< The schema for each of the layout's tools.
    std::string_view content;                ///< The schema for an answer without calls. Empty for free text.
    bool must_call = false;
};

/// A grammar of such answers, in llguidance's form of Lark: the counterpart of MessageParser. Reasoning is free.
std::string write_lark(const AnswerShape& shape, const model::Vocabulary& vocabulary);

}  // namespace baton::openai
