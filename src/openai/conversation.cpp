#include "openai/conversation.hpp"

#include <boost/json/parse.hpp>
#include <format>

#include "openai/tool_prompt.hpp"

namespace baton::openai {
namespace {

/// Templates for text models expect a string, so the parts of a list are joined. Texts that meet each get a line.
std::string join_parts(const json::array& parts, Fields& message, ChatImages& images) {
    std::string text;
    bool after_text = false;
    for (std::size_t index = 0; index < parts.size(); ++index) {
        Fields part(parts[index], message.path_of(std::format("content[{}]", index)));
        const auto type = part.text("type");
        if (type == "image_url") {
            text += images.add(part);
        } else if (type != "text") {
            part.refuse("type", R"(is not supported with a value other than "text" or "image_url")");
        } else if (const auto piece = part.text("text")) {
            text.append(after_text ? "\n" : "").append(*piece);
        } else {
            part.refuse("text", "is required");
        }
        after_text = type == "text";
        part.ignore({"cache_control"});
        if (auto outcome = part.finish(); !outcome) {
            message.include(std::move(outcome));
            break;
        }
    }
    return text;
}

/// Templates expect the arguments as an object. Those of a call that the model broke stay the text that they are.
json::value arguments_of(std::string_view text) {
    boost::system::error_code error;
    json::value parsed =
        json::parse(text.empty() ? "{}" : text, error, {}, {.numbers = json::number_precision::precise});
    return parsed.is_object() ? std::move(parsed) : json::value(text);
}

json::array read_calls(Fields& message) {
    json::array calls;
    for (const json::value& item : message.list("tool_calls", max_tools)) {
        Fields call(item, message.path_of(std::format("tool_calls[{}]", calls.size())));
        Fields function = read_function(call);
        const std::string_view name = function.text("name").value_or("");
        if (name.empty()) function.refuse("name", "is required");
        const json::object read{{"name", name}, {"arguments", arguments_of(function.text("arguments").value_or(""))}};
        calls.push_back(json::object{{"id", call.text("id").value_or("")}, {"type", "function"}, {"function", read}});
        // The official client sends back what it added to an answer.
        function.ignore({"parsed_arguments"});
        call.ignore({"index"});
        call.include(function.finish());
        message.include(call.finish());
    }
    return calls;
}

json::object read_message(Fields& message, ChatImages& images) {
    std::string_view role = message.text("role").value_or("");
    if (role == "developer") role = "system";
    // Templates paste the role into their markup, so it cannot be just any text.
    if (role != "system" && role != "user" && role != "assistant" && role != "tool") {
        message.refuse("role", "must be system, developer, user, assistant or tool");
    }
    json::object read{{"role", role}, {"content", ""}};

    const json::value* content = message.any("content");
    if (content != nullptr && content->is_string()) {
        read["content"] = *content;
    } else if (content != nullptr && content->is_array()) {
        read["content"] = join_parts(content->get_array(), message, images);
    } else if (content != nullptr || role != "assistant") {
        message.refuse("content", "must be a string or a list of parts");
    }
    if (const auto text = message.text("reasoning")) read["reasoning_content"] = *text;
    for (const char* name : {"name", "reasoning_content", "tool_call_id"}) {
        if (const auto text = message.text(name)) read[name] = *text;
    }
    if (json::array calls = read_calls(message); !calls.empty()) {
        if (role != "assistant") message.refuse("tool_calls", "belong to a message of the assistant");
        read["tool_calls"] = std::move(calls);
    }
    message.ignore({"annotations", "parsed"});
    return read;
}

json::array read_messages(Fields& request, std::size_t max_messages, ChatImages& images) {
    json::array messages;
    const json::value* list = request.any("messages");
    if (list == nullptr || !list->is_array() || list->get_array().empty() || list->get_array().size() > max_messages) {
        request.refuse("messages", std::format("must be a list of 1 to {} messages", max_messages));
        return messages;
    }
    for (const json::value& item : list->get_array()) {
        Fields message(item, std::format("messages[{}]", messages.size()));
        messages.push_back(read_message(message, images));
        if (auto outcome = message.finish(); !outcome) {
            request.include(std::move(outcome));
            break;
        }
    }
    return messages;
}

}  // namespace

json::object read_conversation(Fields& request, const Tools& tools, const ServedModel& model, ChatImages& images) {
    json::object variables;
    if (const json::object* extra = request.object("chat_template_kwargs")) variables = *extra;
    for (const char* name : {"messages", "add_generation_prompt", "tools", "bos_token", "eos_token"}) {
        if (variables.contains(name)) request.refuse("chat_template_kwargs", std::format("may not set {}", name));
    }
    variables["messages"] = read_messages(request, model.context_limit, images);
    variables["add_generation_prompt"] = request.flag("add_generation_prompt").value_or(true);
    if (const auto effort = request.text("reasoning_effort")) {
        variables["reasoning_effort"] = *effort;
        if (!model.vocabulary->chat_template().contains("reasoning_effort")) {
            request.refuse("reasoning_effort", "is not supported by this model's chat template");
        }
    }
    add_tools(variables, tools, model.markup);
    return variables;
}

}  // namespace baton::openai
