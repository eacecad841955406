#pragma once

#include "openai/fields.hpp"

namespace baton::openai {

/// The chat template's variables, from a request's `messages`, `add_generation_prompt` and `chat_template_kwargs`.
json::object read_conversation(Fields& request, std::size_t max_messages);

}  // namespace baton::openai
