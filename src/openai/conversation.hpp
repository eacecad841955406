#pragma once

#include "openai/fields.hpp"
#include "openai/images.hpp"
#include "openai/tools.hpp"

namespace baton::openai {

/// The chat template's variables, from a request's messages, its tools and its options for the template.
json::object read_conversation(Fields& request, const Tools& tools, const ServedModel& model, ChatImages& images);

}  // namespace baton::openai
