#include "openai/tool_prompt.hpp"

#include <boost/json/serialize.hpp>
#include <format>

namespace baton::openai {
namespace {

constexpr std::string_view instructions = R"(You can call these tools:
<tools>
{}</tools>

To call one, write its name and arguments as JSON between tags, like this:
<tool_call>
{{"name": "NAME", "arguments": {{"KEY": "VALUE"}}}}
</tool_call>
Its result will come between <tool_response> tags. If no tool is needed, just answer.)";

void add_line(json::value& content, std::string_view line) {
    json::string& text = content.as_string();
    if (!text.empty()) text += '\n';
    text += line;
}

void write_calls_as_text(json::object& message) {
    const json::value* calls = message.if_contains("tool_calls");
    if (calls == nullptr) return;
    for (const json::value& call : calls->as_array()) {
        add_line(message.at("content"),
                 std::format("<tool_call>\n{}\n</tool_call>", json::serialize(call.at("function"))));
    }
    message.erase("tool_calls");
}

/// Results that follow each other become one message of the user, since many templates demand that roles alternate.
json::array with_calls_as_text(json::array messages) {
    json::array plain;
    bool follows_result = false;
    for (json::value& message : messages) {
        const bool is_result = message.at("role") == "tool";
        if (is_result) {
            if (!follows_result) plain.push_back(json::object{{"role", "user"}, {"content", ""}});
            const std::string_view result = message.at("content").as_string();
            add_line(plain.back().at("content"), std::format("<tool_response>\n{}\n</tool_response>", result));
        } else {
            write_calls_as_text(message.as_object());
            plain.push_back(std::move(message));
        }
        follows_result = is_result;
    }
    return plain;
}

/// In the first message whatever its role, as some templates reject a system message.
void describe_tools(json::value& first, const Tools& tools) {
    std::string list;
    for (const json::value& tool : tools.shown) list.append(json::serialize(tool)).append("\n");
    const std::string description = std::format(instructions, list);
    json::string& content = first.at("content").as_string();
    if (first.at("role") == "system") {
        content.append("\n\n").append(description);
    } else {
        content.insert(0, description + "\n\n");
    }
}

/// A conversation may have begun with another model.
void shorten_id(json::value* id) {
    if (id == nullptr || id->as_string().size() == mistral_id_length) return;
    *id = std::format("{:016x}", std::hash<std::string_view>()(id->as_string())).substr(0, mistral_id_length);
}

void fit_to_template(json::object& message, const Markup& markup) {
    if (markup.is_mistral()) shorten_id(message.if_contains("tool_call_id"));
    json::value* calls = message.if_contains("tool_calls");
    if (calls == nullptr) return;
    for (json::value& call : calls->as_array()) {
        if (markup.is_mistral()) shorten_id(&call.at("id"));
        // A template with tags goes through the arguments, and would fail on the text of a broken call.
        json::value& arguments = call.at("function").at("arguments");
        if (markup.tags && arguments.is_string()) arguments = json::object{{"arguments", arguments}};
    }
}

}  // namespace

void add_tools(json::object& variables, const Tools& tools, const Markup& markup) {
    json::array& messages = variables.at("messages").as_array();
    if (!markup.template_has_tools) {
        messages = with_calls_as_text(std::move(messages));
        if (!tools.shown.empty() && !messages.empty()) describe_tools(messages.front(), tools);
        return;
    }
    for (json::value& message : messages) fit_to_template(message.as_object(), markup);
    if (!tools.shown.empty()) variables["tools"] = json::array(tools.shown.begin(), tools.shown.end());
}

}  // namespace baton::openai
