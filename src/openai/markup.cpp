#include "openai/markup.hpp"

#include <array>
#include <utility>

namespace baton::openai {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;
constexpr std::array thought_markers{
    Pair{"<think>", "</think>"}, Pair{"[THINK]", "[/THINK]"}, Pair{"<seed:think>", "</seed:think>"},
    Pair{"<|channel>thought", "<channel|>"},
    Pair{"<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"}};

constexpr CallTags qwen_tags{"<function=", "<parameter=", ">", "</parameter>", "</function>", true};
constexpr CallTags glm_tags{"", "<arg_key>", "<arg_value>", "</arg_value>", "</tool_call>"};

Markup call_markup_of(std::string_view source) {
    const auto has = [&](std::string_view text) { return source.contains(text); };
    if (has("[TOOL_CALLS]")) {
        return {true, has(mistral_arguments_marker) ? CallForm::mistral_named : CallForm::mistral_list, "[TOOL_CALLS]",
                ""};
    }
    if (has("<|start_header_id|>ipython") && has(R"("parameters": )")) {
        return {true, CallForm::llama, "<|python_tag|>", ""};
    }
    if (!has("<tool_call>") || !has("tool_calls") || has("<tool_calls>")) return {};
    for (const CallTags& tags : {qwen_tags, glm_tags}) {
        if (has(tags.key_open)) return {.template_has_tools = true, .tags = tags};
    }
    return {.template_has_tools = has(R"("arguments")") || has(R"(\"arguments\")")};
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
    if (thinking != Thinking::never && (markup.thought_open.contains(name) || markup.thought_close.contains(name))) {
        return true;
    }
    if (tools.empty()) return false;
    if (markup.tags && (name.starts_with("<arg_") || name.starts_with("</arg_"))) return true;
    return name == markup.call_open || name == markup.call_close || name == mistral_id_marker ||
           name == mistral_arguments_marker;
}

}  // namespace baton::openai
