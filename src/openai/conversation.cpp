#include "openai/conversation.hpp"

#include <format>

namespace baton::openai {
namespace {

/// Templates for text models expect a string, so the parts of a list are joined, each on its own line.
std::string join_parts(const json::array& parts, Fields& message) {
    std::string text;
    for (std::size_t index = 0; index < parts.size(); ++index) {
        Fields part(parts[index], message.path_of(std::format("content[{}]", index)));
        if (part.text("type") != "text") part.refuse("type", "is not supported with a value other than \"text\"");
        const auto piece = part.text("text");
        if (!piece) part.refuse("text", "is required");
        part.ignore({"cache_control"});
        if (auto outcome = part.finish(); !outcome) {
            message.include(std::move(outcome));
            break;
        }
        text.append(index == 0 ? "" : "\n").append(*piece);
    }
    return text;
}

json::object read_message(Fields& message) {
    std::string_view role = message.text("role").value_or("");
    if (role == "developer") role = "system";
    // Templates paste the role into their markup, so it cannot be just any text.
    if (role != "system" && role != "user" && role != "assistant") {
        message.refuse("role", "must be system, developer, user or assistant; tools are not supported");
    }
    json::object read{{"role", role}, {"content", ""}};

    const json::value* content = message.any("content");
    if (content != nullptr && content->is_string()) {
        read["content"] = *content;
    } else if (content != nullptr && content->is_array()) {
        read["content"] = join_parts(content->get_array(), message);
    } else if (content != nullptr || role != "assistant") {
        message.refuse("content", "must be a string or a list of text parts");
    }
    for (const char* name : {"name", "reasoning_content"}) {
        if (const auto text = message.text(name)) read[name] = *text;
    }
    message.allow_only("tool_calls", {"[]"});
    message.ignore({"annotations"});
    return read;
}

json::array read_messages(Fields& request, std::size_t max_messages) {
    json::array messages;
    const json::value* list = request.any("messages");
    if (list == nullptr || !list->is_array() || list->get_array().empty() || list->get_array().size() > max_messages) {
        request.refuse("messages", std::format("must be a list of 1 to {} messages", max_messages));
        return messages;
    }
    for (const json::value& item : list->get_array()) {
        Fields message(item, std::format("messages[{}]", messages.size()));
        messages.push_back(read_message(message));
        if (auto outcome = message.finish(); !outcome) {
            request.include(std::move(outcome));
            break;
        }
    }
    return messages;
}

}  // namespace

json::object read_conversation(Fields& request, std::size_t max_messages) {
    json::object variables;
    if (const json::object* extra = request.object("chat_template_kwargs")) variables = *extra;
    for (const char* name : {"messages", "add_generation_prompt", "tools", "bos_token", "eos_token"}) {
        if (variables.contains(name)) request.refuse("chat_template_kwargs", std::format("may not set {}", name));
    }
    variables["messages"] = read_messages(request, max_messages);
    variables["add_generation_prompt"] = request.flag("add_generation_prompt").value_or(true);
    return variables;
}

}  // namespace baton::openai
