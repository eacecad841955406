#include "openai/tools.hpp"

#include <algorithm>
#include <cctype>
#include <format>
#include <set>

namespace baton::openai {
namespace {

constexpr std::size_t max_name_bytes = 128;

/// Names go into grammars and templates as they are.
bool is_name(std::string_view name) {
    const auto is_allowed = [](unsigned char byte) {
        return std::isalnum(byte) != 0 || std::string_view("_-.:/").contains(static_cast<char>(byte));
    };
    return !name.empty() && name.size() <= max_name_bytes && std::ranges::all_of(name, is_allowed);
}

void add_tool(Fields& outer, std::vector<Tool>& tools, std::set<std::string_view>& names) {
    Fields function = read_function(outer);
    const Tool tool{tools.size(), function.text("name").value_or(""), function.object("parameters"),
                    function.flag("strict").value_or(false)};
    if (!is_name(tool.name)) {
        function.refuse("name", std::format("must be 1 to {} letters, digits or any of _-.:/", max_name_bytes));
    }
    if (!names.insert(tool.name).second) function.refuse("name", "is that of an earlier tool");
    function.text("description");
    outer.ignore({"cache_control"});
    outer.include(function.finish());
    tools.push_back(tool);
}

void choose_by_name(Fields& choice, Tools& tools) {
    Fields function = read_function(choice);
    const auto name = function.text("name");
    std::erase_if(tools.callable, [&](const Tool& tool) { return tool.name != name; });
    if (tools.callable.empty()) function.refuse("name", "must be that of one of the tools");
    choice.include(function.finish());
    tools.must_call = tools.one_call = true;
}

/// The types that a schema names, itself or in the branches of its anyOf.
void gather_types(const json::value& schema, std::vector<json::value>& types) {
    if (!schema.is_object()) return;
    const json::value* type = schema.get_object().if_contains("type");
    const json::value* branches = schema.get_object().if_contains("anyOf");
    if (type != nullptr && type->is_array()) {
        types.append_range(type->get_array());
    } else if (type == nullptr && branches != nullptr && branches->is_array()) {
        for (const json::value& branch : branches->get_array()) gather_types(branch, types);
    } else {
        types.push_back(type != nullptr && type->is_string() ? *type : json::value());
    }
}

ValueKind kind_of(const json::value& schema) {
    std::vector<json::value> types;
    gather_types(schema, types);
    const bool may_be_null = std::erase(types, "null") > 0;
    if (types.empty() || std::ranges::count(types, json::value("string")) < std::ssize(types)) return ValueKind::other;
    return may_be_null ? ValueKind::text_or_null : ValueKind::text;
}

}  // namespace

void expect_calls(const Tools& tools, Layout& layout) {
    // Llama's templates reject a conversation in which it made two at once.
    layout.one_call = tools.one_call || layout.markup.call_form == CallForm::llama;
    for (const Tool& tool : tools.callable) {
        layout.tools.emplace_back(tool.name);
        const json::value* properties =
            tool.parameters != nullptr ? tool.parameters->if_contains("properties") : nullptr;
        if (!layout.markup.tags || properties == nullptr || !properties->is_object()) continue;
        for (const auto& property : properties->get_object()) {
            const ValueKind kind = kind_of(property.value());
            if (kind != ValueKind::other) layout.value_kinds[{layout.tools.back(), property.key()}] = kind;
        }
    }
}

Fields read_function(Fields& outer) {
    static const json::value missing;
    outer.allow_only("type", {R"("function")"});
    const json::value* function = outer.any("function");
    return Fields(function != nullptr ? *function : missing, outer.path_of("function"));
}

Tools read_tools(Fields& request) {
    Tools tools{.shown = request.list("tools", max_tools)};
    std::set<std::string_view> names;
    for (const json::value& item : tools.shown) {
        Fields tool(item, std::format("tools[{}]", tools.callable.size()));
        add_tool(tool, tools.callable, names);
        request.include(tool.finish());
    }
    tools.one_call = !request.flag("parallel_tool_calls").value_or(true);

    const json::value* choice = request.any("tool_choice");
    if (choice == nullptr || *choice == "auto") return tools;
    if (*choice == "none") return {};
    if (choice->is_object()) {
        Fields named(*choice, "tool_choice");
        choose_by_name(named, tools);
        request.include(named.finish());
    } else if (*choice != "required") {
        request.refuse("tool_choice", "must be none, auto, required, or an object that names a function");
    } else if (tools.shown.empty()) {
        request.refuse("tool_choice", "requires a call, but there are no tools");
    }
    tools.must_call = true;
    return tools;
}

}  // namespace baton::openai
