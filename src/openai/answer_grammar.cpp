#include "openai/answer_grammar.hpp"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <format>

#include "base/error.hpp"
#include "http/error_response.hpp"
#include "openai/lark.hpp"

namespace baton::openai {
namespace {

constexpr std::size_t max_schema_bytes = 1 << 20;

json::object any_object() { return {{"type", "object"}}; }

/// The JSON is held to one line, since a model that may write any white space can go on doing so for ever.
/// If `lenient`, keywords that cannot be enforced are passed over.
std::string for_llguidance(json::object schema, bool lenient) {
    schema["x-guidance"] = {{"whitespace_flexible", false},
                            {"item_separator", json_comma},
                            {"key_separator", json_colon},
                            {"lenient", lenient}};
    return json::serialize(schema);
}

std::string arguments_schema(const Tool& tool) {
    json::object schema = tool.parameters != nullptr ? *tool.parameters : json::object{{"additionalProperties", false}};
    schema["type"] = "object";
    return for_llguidance(std::move(schema), !tool.strict);
}

/// `schemas` are those of the callable tools, and then any of the response format.
OrRefusal<> check_schemas(std::vector<std::string>& schemas, const Tools& tools, const ServedModel& model) {
    const auto is_hint = [&](std::size_t place) {
        return place < tools.callable.size() && !tools.callable[place].strict;
    };
    auto fault = model.schema_check->find_fault(schemas);
    if (fault && *fault && is_hint((*fault)->place)) {
        for (std::size_t place = 0; place < schemas.size(); ++place) {
            if (is_hint(place)) schemas[place] = for_llguidance(any_object(), false);
        }
        fault = model.schema_check->find_fault(schemas);
    }
    if (!fault) return std::unexpected(http::error_response(fault.error()));
    if (!*fault) return {};
    const auto& [place, reason] = **fault;
    const std::string param = place < tools.callable.size()
                                  ? std::format("tools[{}].function.parameters", tools.callable[place].place)
                                  : "response_format.json_schema.schema";
    return refusal(param, std::format("{} cannot be enforced: {}", param, reason));
}

}  // namespace

std::optional<json::object> read_response_format(Fields& request) {
    const json::value* value = request.any("response_format");
    if (value == nullptr) return std::nullopt;
    Fields format(*value, "response_format");
    std::optional<json::object> schema;
    const auto type = format.text("type");
    if (type == "json_object") {
        schema = any_object();
    } else if (type != "json_schema") {
        if (type != "text") format.refuse("type", "must be text, json_object or json_schema");
    } else if (const json::value* described = format.any("json_schema")) {
        Fields inner(*described, format.path_of("json_schema"));
        const json::object* given = inner.object("schema");
        schema = given != nullptr ? *given : any_object();
        // The schema is enforced whatever `strict` says.
        inner.ignore({"name", "description", "strict"});
        format.include(inner.finish());
    } else {
        format.refuse("json_schema", "is required");
    }
    request.include(format.finish());
    return schema;
}

OrRefusal<> add_grammar(const std::optional<json::object>& format, const Tools& tools, std::size_t prompts,
                        const ServedModel& model, Job& job) {
    if (!format && !tools.must_call && std::ranges::none_of(tools.callable, &Tool::strict)) return {};
    if (job.options.ignore_eos || job.options.min_tokens > 0) {
        const std::string_view param = job.options.ignore_eos ? "ignore_eos" : "min_tokens";
        return refusal(param, std::format("{} cannot go with a schema, which decides where the answer ends", param));
    }

    std::vector<std::string> schemas;
    schemas.reserve(tools.callable.size() + 1);
    for (const Tool& tool : tools.callable) schemas.push_back(arguments_schema(tool));
    const bool has_format = format && !tools.must_call;
    if (has_format) schemas.push_back(for_llguidance(*format, false));
    std::size_t bytes = 0;
    for (const std::string& schema : schemas) bytes += schema.size() * prompts;
    if (bytes > max_schema_bytes) {
        return refusal(tools.callable.empty() ? "response_format" : "tools",
                       std::format("the schemas to enforce are longer than {} MiB in all", max_schema_bytes >> 20));
    }
    BATON_TRY(check_schemas(schemas, tools, model));

    const AnswerShape shape{.layout = job.layout,
                            .arguments = std::span(schemas).first(tools.callable.size()),
                            .content = has_format ? std::string_view(schemas.back()) : "",
                            .must_call = tools.must_call};
    job.options.grammar = write_lark(shape, *model.vocabulary);
    return {};
}

}  // namespace baton::openai
