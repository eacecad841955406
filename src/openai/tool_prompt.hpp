#pragma once

#include "openai/markup.hpp"
#include "openai/tools.hpp"

namespace baton::openai {

/// Puts the tools among a chat template's variables, and fits earlier calls and results in `messages` to the template.
/// For one that has no tools, all of these become the text of ordinary messages.
void add_tools(json::object& variables, const Tools& tools, const Markup& markup);

}  // namespace baton::openai
