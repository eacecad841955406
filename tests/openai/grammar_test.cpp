// From a request to the texts that its grammar lets through.

#include "model/grammar.hpp"

#include <gmock/gmock.h>
#include <llama-cpp.h>

#include <format>

#include "openai/job.hpp"
#include "openai/lark.hpp"
#include "openai/tiny_served_model.hpp"

namespace baton::openai {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const std::string tools = R"("tools":[{"type":"function","function":{"name":"f","strict":true,"parameters":)"
                          R"({"properties":{"a":{"type":"integer"}},"required":["a"],"additionalProperties":false}}},)"
                          R"({"type":"function","function":{"name":"f2"}}])";
const std::string required = tools + R"(,"tool_choice":"required")";

std::string format_of(std::string_view schema) {
    return std::format(R"("response_format":{{"type":"json_schema","json_schema":{{"schema":{}}}}})", schema);
}

class Grammars : public ::testing::Test {
protected:
    /// The template is its own prompt, and shows the model's markers.
    void use_template(const char* source) {
        model =
            edited_model([&](gguf_context* file) { gguf_set_val_str(file, "tokenizer.chat_template", source); }, 999);
    }

    [[nodiscard]] OrRefusal<Job> prepare(const std::string& members) const {
        return prepare_job(Endpoint::chat, R"({"messages":[{"role":"user","content":""}],)" + members + "}", model);
    }

    [[nodiscard]] bool accepts(const std::string& members, const std::string& text) const {
        const auto job = prepare(members);
        EXPECT_TRUE(job) << job.error().body;
        return lets_through(job.value().options.grammar, text);
    }

    [[nodiscard]] bool lets_through(const std::string& lark, const std::string& text) const {
        static const llama_model_ptr tiny(llama_model_load_from_file(BATON_TINY_MODEL, llama_model_default_params()));
        static model::Grammars grammars(llama_model_get_vocab(tiny.get()), {BATON_TEST_PYTHON});
        const auto compiled = grammars.compile(lark);
        EXPECT_TRUE(compiled) << compiled.error().message;
        model::Grammar grammar(*compiled.value());
        auto tokens = model.vocabulary->tokenize(text).value();
        tokens.push_back(model::testing::im_end);
        return std::ranges::all_of(tokens, [&](model::Token token) {
            const std::uint32_t* allowed = grammar.allowed();
            if (allowed == nullptr || (allowed[token / 32] >> (token % 32) & 1) == 0) return false;
            grammar.advance(token);
            return true;
        });
    }

    ServedModel model = edited_model(nullptr, 999);
};

TEST_F(Grammars, HoldAnAnswerToItsSchema) {
    const std::string object = R"("response_format":{"type":"json_object"})";
    EXPECT_TRUE(accepts(object, R"({"a": [1.5,null], "é":{}})"));
    for (const char* text : {"[]", "{", "{} ", "{\n}", R"({"a":"<|im_start|>"})"}) EXPECT_FALSE(accepts(object, text));

    const std::string tree = format_of(R"({"type":"array","items":{"anyOf":[{"$ref":"#"},)"
                                       R"({"type":"integer","maximum":12},{"type":"string","format":"date"}]}})");
    EXPECT_TRUE(accepts(tree, R"([[12, []], "2024-02-03"])"));
    for (const char* text : {"[[13]]", R"(["2024-13-03"])"}) EXPECT_FALSE(accepts(tree, text));
}

TEST_F(Grammars, LeaveReasoningFree) {
    const std::string number = format_of(R"({"type":"integer"})");
    use_template("</think> a");
    EXPECT_TRUE(accepts(number, "<think>a < b\n</think>\n\n1"));
    EXPECT_TRUE(accepts(number, "1"));
    EXPECT_FALSE(accepts(number, "<think></think>a</think>1"));
    EXPECT_TRUE(accepts(tools, R"(<think>a</think> b <tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>)"));
    use_template("<think>");
    EXPECT_TRUE(accepts(number, "a</think>1"));
    EXPECT_FALSE(accepts(number, "1"));
}

TEST_F(Grammars, NameSpecialTokensInAMarkerByNumber) {
    const Layout layout{.markup = {.thought_open = "<|im_start|>a", .thought_close = "<|im_start|>b<|im_start|>"},
                        .thinking = Thinking::maybe};
    const std::string grammar = write_lark({.layout = layout, .content = R"({"const":1})"}, *model.vocabulary);
    EXPECT_TRUE(lets_through(grammar, "<|im_start|>a b <|im_start|>b<|im_start|>1"));
    EXPECT_FALSE(lets_through(grammar, "<|im_start|>a b <|im_start|>b1"));
}

TEST_F(Grammars, HoldCallsToTheChoiceAndToStrictSchemas) {
    const std::string good = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": 1}}\n</tool_call>";
    const std::string other = R"(<tool_call>{"name":"f2","arguments":{}}</tool_call>)";
    const std::string bad = R"(<tool_call>{"name": "f", "arguments": {"a": "1"}}</tool_call>)";
    EXPECT_TRUE(accepts(required, good + "\n" + other));
    EXPECT_FALSE(accepts(required, "No."));
    EXPECT_FALSE(accepts(required, bad));

    const std::string named = tools + R"(,"tool_choice":{"type":"function","function":{"name":"f2"}})";
    EXPECT_TRUE(accepts(named, other));
    EXPECT_FALSE(accepts(named, good));

    for (const std::string& text : {std::string("No."), good, std::format("So: {} and {}", good, other)}) {
        EXPECT_TRUE(accepts(tools, text)) << text;
    }
    EXPECT_FALSE(accepts(tools, "So: " + bad));
    EXPECT_EQ(prepare(R"("tools":[{"function":{"name":"f"}}])").value().options.grammar, "");
}

TEST_F(Grammars, TellLlamasCallsFromItsText) {
    use_template(R"(<|start_header_id|>ipython "parameters": )");
    const std::string call = R"({"name": "f", "parameters": {"a": 1}})";
    for (const std::string& text : {call, "<|python_tag|>" + call, std::string(" No {")}) {
        EXPECT_TRUE(accepts(tools, text)) << text;
    }
    EXPECT_FALSE(accepts(tools, R"({"name": "f", "parameters": {}})"));

    const std::string either = tools + "," + format_of(R"({"type":"object","required":["name","age"]})");
    EXPECT_TRUE(accepts(either, call));
    EXPECT_TRUE(accepts(either, R"({"name": "Ada", "age": 36})"));
    EXPECT_FALSE(accepts(either, "No."));
}

TEST_F(Grammars, FollowBothOfMistralsForms) {
    use_template("[TOOL_CALLS]");
    EXPECT_TRUE(accepts(required, R"([TOOL_CALLS][{"name": "f", "arguments": {"a": 1}, "id": "abcdefghi"}, )"
                                  R"({"name": "f2", "arguments": {}}])"));
    EXPECT_FALSE(accepts(required, "[TOOL_CALLS][]"));
    use_template("[TOOL_CALLS][ARGS]");
    EXPECT_TRUE(accepts(tools, R"(So[TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS]f2[CALL_ID]abcdefghi[ARGS]{})"));
    EXPECT_FALSE(accepts(tools, "[TOOL_CALLS]f[ARGS]{}"));
}

TEST_F(Grammars, RefuseByNameWhatTheyCannotEnforce) {
    const auto why = [&](const std::string& members) { return prepare(members).error().body; };
    EXPECT_THAT(why(format_of(R"({"uniqueItems":true})")),
                AllOf(HasSubstr("uniqueItems"), HasSubstr("response_format")));
    EXPECT_THAT(why(format_of(R"({"not":{},"x-guidance":{"lenient":true}})")), HasSubstr(R"(\"not\")"));
    EXPECT_THAT(why(format_of(R"({"type":"string","format":"isbn"})")), HasSubstr("isbn"));
    EXPECT_THAT(why(format_of(R"({"properties":{"ab":{}},"patternProperties":{"b":{"const":1}}})")),
                HasSubstr("patternProperties"));
    EXPECT_THAT(why(format_of(R"({"$ref":"#/$defs/gone"})")), HasSubstr("gone"));
    EXPECT_THAT(why(format_of(R"({"type":"integer","minimum":2,"maximum":1})")), HasSubstr("minimum"));
    EXPECT_THAT(why(format_of(std::format(R"({{"title":"{}"}})", std::string(1 << 20, 'x')))), HasSubstr("1 MiB"));

    const auto with_tool = [](std::string_view strict, std::string_view schema) {
        return std::format(
            R"("tool_choice":"required","tools":[{{"function":{{"name":"g"}}}},{{"function":{{"name":"f",)"
            R"("strict":{},"parameters":{{"required":["a"],"properties":{{"a":{}}}}}}}}}])",
            strict, schema);
    };
    EXPECT_THAT(why(with_tool("true", R"({"uniqueItems":true})")), HasSubstr("tools[1].function.parameters"));
    const std::string empty = R"(<tool_call>{"name":"f","arguments":{}}</tool_call>)";
    EXPECT_FALSE(accepts(with_tool("false", R"({"uniqueItems":true})"), empty));
    EXPECT_TRUE(accepts(with_tool("false", R"({"$ref":"#/gone"})"), empty));
}

TEST_F(Grammars, SurviveASchemaThatOverflowsTheStack) {
    std::string chain;
    for (int link = 0; link < 15'000; ++link) {
        chain += std::format(R"("{}":{{"items":{{"$ref":"#/$defs/{}"}}}},)", link, link + 1);
    }
    EXPECT_THAT(prepare(format_of(R"({"$ref":"#/$defs/0","$defs":{)" + chain + R"("15000":{}}})")).error().body,
                HasSubstr("too complex"));
    EXPECT_TRUE(accepts(format_of(R"({"const":1})"), "1"));
}

}  // namespace
}  // namespace baton::openai
