#pragma once

#include <optional>

#include "openai/fields.hpp"
#include "openai/tools.hpp"

namespace baton::openai {

/// The schema that `response_format` asks for, if any.
std::optional<json::object> read_response_format(Fields& request);

/// Gives `job` the grammar that holds its answers to `format` and `tools`, if they need one. Its layout must be set.
/// It blocks while the schemas are compiled on trial.
OrRefusal<> add_grammar(const std::optional<json::object>& format, const Tools& tools, std::size_t prompts,
                        const ServedModel& model, Job& job);

}  // namespace baton::openai
