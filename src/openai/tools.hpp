#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "openai/fields.hpp"

namespace baton::openai {

inline constexpr std::size_t max_tools = 1024;

struct Tool {
    std::size_t place = 0;  ///< In `tools`.
    std::string_view name;
    const json::object* parameters = nullptr;  ///< Null if it takes none.
    bool strict = false;
};

/// A request's tools, and what it allows. It points into the request's JSON.
struct Tools {
    std::span<const json::value> shown;  ///< To the model, as the client wrote them.
    std::vector<Tool> callable;
    bool must_call = false;
    bool one_call = false;
};

/// Reads `tools`, `tool_choice` and `parallel_tool_calls`.
Tools read_tools(Fields& request);

/// Has `layout`, whose markup is set, look for calls of these tools.
void expect_calls(const Tools& tools, Layout& layout);

/// The inner object of {"type": "function", "function": {...}}, the shape of a tool, a call and a choice alike.
Fields read_function(Fields& outer);

}  // namespace baton::openai
