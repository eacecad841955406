#include "openai/markup.hpp"

#include <array>
#include <utility>

namespace baton::openai {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> thought_markers{
    {{"<think>", "</think>"}, {"[THINK]", "[/THINK]"}, {"<seed:think>", "</seed:think>"}}};

Markup call_markup_of(std::string_view source) {
    const auto has = [&](std::string_view text) { return source.contains(text); };
    if (has("[TOOL_CALLS]")) {
        return {true, has(mistral_arguments_marker) ? CallForm::mistral_named : CallForm::mistral_list, "[TOOL_CALLS]",
                ""};
    }
    if (has("<|start_header_id|>ipython") && has(R"("parameters": )")) {
        return {true, CallForm::llama, "<|python_tag|>", ""};
    }
    // Other forms put XML between the same tags.
    const bool has_json = has(R"("arguments")") || has(R"(\"arguments\")");
    return {.template_has_tools =
                has("<tool_call>") && has("tool_calls") && has_json && !has("<function=") && !has("<arg_key>")};
}

}  // namespace

Markup markup_of(std::string_view chat_template) {
    Markup markup = call_markup_of(chat_template);
    for (const auto& [open, close] : thought_markers) {
        if (!chat_template.contains(open) && !chat_template.contains(close)) continue;
        markup.thought_open = open;
        markup.thought_close = close;
    }
    return markup;
}

Thinking thinking_after(std::string_view prompt, const Markup& markup) {
    prompt = prompt.substr(0, prompt.find_last_not_of(" \n") + 1);
    if (markup.thought_open.empty() || prompt.ends_with(markup.thought_close)) return Thinking::never;
    return prompt.ends_with(markup.thought_open) ? Thinking::begun : Thinking::maybe;
}

bool Layout::is_marker(std::string_view name) const {
    if (thinking != Thinking::never && (name == markup.thought_open || name == markup.thought_close)) return true;
    if (tools.empty()) return false;
    return name == markup.call_open || name == markup.call_close || name == mistral_id_marker ||
           name == mistral_arguments_marker;
}

}  // namespace baton::openai
