#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace baton::openai {

/// How a model writes a tool call.
enum class CallForm : std::uint8_t {
    hermes,         ///< <tool_call>{"name": "f", "arguments": {}}</tool_call>
    llama,          ///< {"name": "f", "parameters": {}} as the whole answer, or after <|python_tag|>
    mistral_list,   ///< [TOOL_CALLS][{"name": "f", "arguments": {}}]
    mistral_named,  ///< [TOOL_CALLS]f[ARGS]{}, with or without [CALL_ID] and an id after the name
};

inline constexpr std::string_view mistral_id_marker = "[CALL_ID]";
inline constexpr std::string_view mistral_arguments_marker = "[ARGS]";

/// Mistral's templates reject a call's id of any other length.
inline constexpr std::size_t mistral_id_length = 9;

/// What some models write between the Hermes form's markers, in place of JSON. A grammar still holds them to JSON, as
/// llguidance enforces a schema on nothing else.
struct CallTags {
    std::string_view name_open;
    std::string_view key_open;
    std::string_view value_open;
    std::string_view value_close;
    std::string_view end;
    bool values_on_own_lines = false;
};

/// The markers in a model's answers. Each is ASCII, and may be plain text or hold special tokens.
struct Markup {
    /// False if the chat template has no place for tools, or a form that is not known here. Baton then describes them
    /// in the conversation itself, and asks for the Hermes form.
    bool template_has_tools = false;
    CallForm call_form = CallForm::hermes;
    std::string_view call_open = "<tool_call>";
    std::string_view call_close = "</tool_call>";  ///< Empty if the form has none.
    std::optional<CallTags> tags;
    std::string_view thought_open;  ///< These two are empty if the model does not reason.
    std::string_view thought_close;

    [[nodiscard]] bool is_mistral() const {
        return call_form == CallForm::mistral_list || call_form == CallForm::mistral_named;
    }
};

/// Tells them from the source of the model's chat template.
Markup markup_of(std::string_view chat_template);

enum class Thinking : std::uint8_t {
    never,
    maybe,  ///< If the answer opens with the marker.
    begun,  ///< The prompt ends with the marker.
};

Thinking thinking_after(std::string_view prompt, const Markup& markup);

/// What a tool's schema says of one argument.
enum class ValueKind : std::uint8_t { text, text_or_null, other };

/// What to look for in the answers to one request. The default is plain text.
struct Layout {
    Markup markup;
    Thinking thinking = Thinking::never;
    std::vector<std::string> tools;                                        ///< The names of those that may be called.
    bool one_call = false;                                                 ///< The answer ends with its first call.
    std::map<std::pair<std::string, std::string>, ValueKind> value_kinds;  ///< By tool and argument, for CallTags.

    /// Whether a special token of this name has a meaning in such an answer.
    [[nodiscard]] bool is_marker(std::string_view name) const;
};

}  // namespace baton::openai
