#include "openai/message_parser.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "openai/utf8_decoder.hpp"

namespace baton::openai {
namespace {

// Enough of a template to tell each form by.
constexpr std::string_view hermes = R"(tool_calls <tool_call> "arguments" </think>)";
constexpr std::string_view llama = R"(<|start_header_id|>ipython "parameters": )";
constexpr std::string_view mistral_list = "[TOOL_CALLS]";
constexpr std::string_view mistral_named = "[TOOL_CALLS] [ARGS] [THINK]";
constexpr std::string_view qwen_tags = "tool_calls <tool_call> <parameter=";
constexpr std::string_view glm_tags = "tool_calls <tool_call> <arg_key>";

Layout layout_of(std::string_view chat_template, std::string_view prompt = "") {
    const Markup markup = markup_of(chat_template);
    return {.markup = markup,
            .thinking = thinking_after(prompt, markup),
            .tools = {"f", "get_time"},
            .value_kinds = {{{"f", "text"}, ValueKind::text}, {{"f", "maybe"}, ValueKind::text_or_null}}};
}

void expect_whole_characters(const std::string& text) {
    std::string decoded;
    Utf8Decoder().push(text, decoded);
    EXPECT_EQ(decoded, text);
}

/// "reasoning|content|name arguments|name arguments", put together from deltas as a client does.
std::string parse_parts(const Layout& layout, const std::vector<std::string>& parts) {
    MessageParser parser(layout);
    std::vector<std::string> fields(2);
    const auto gather = [&] {
        const Delta delta = parser.take();
        const auto add = [&](std::size_t field, const std::string& text) {
            expect_whole_characters(text);
            fields.at(field) += text;
        };
        add(0, delta.reasoning);
        add(1, delta.content);
        for (const Delta::Call& call : delta.calls) {
            if (!call.name.empty()) fields.push_back(call.name + " ");
            EXPECT_EQ(call.index + 3, fields.size());
            add(call.index + 2, call.arguments);
        }
    };
    for (const std::string& part : parts) {
        parser.push(part);
        gather();
    }
    parser.finish();
    gather();
    std::string joined = fields[0];
    for (std::size_t field = 1; field < fields.size(); ++field) joined += "|" + fields[field];
    return joined;
}

/// Whole, and again character by character.
std::string parse(const Layout& layout, const std::string& text) {
    std::vector<std::string> characters;
    Utf8Decoder decoder;
    for (const char byte : text) decoder.push({&byte, 1}, characters.emplace_back());
    const std::string whole = parse_parts(layout, {text});
    EXPECT_EQ(parse_parts(layout, characters), whole) << text;
    return whole;
}

TEST(MessageParser, ReadsHermesCalls) {
    const Layout layout = layout_of(hermes);
    EXPECT_EQ(parse(layout,
                    "Let me look.\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": [1, {}]}}\n</tool_call>\n"
                    "<tool_call>\n{\"name\": \"get_time\"}\n</tool_call>\n"),
              R"(|Let me look.|f {"a": [1, {}]}|get_time {})");
    EXPECT_EQ(parse(layout, R"(<tool_call>{"arguments":{"a":"</tool_call>}\"é"},"n":1,"name":"f"}</tool_call> Done)"),
              R"(|Done|f {"a":"</tool_call>}\"é"})");
    EXPECT_EQ(parse(layout, R"(<tool_call>{"name":"f","arguments":"{\"a\":1}"})"), R"(||f {"a":1})");
    EXPECT_EQ(parse(layout, " 1 <tool 2 \n"), "| 1 <tool 2 \n");
}

TEST(MessageParser, ReadsLlamaCallsAndLeavesOtherJsonAlone) {
    const Layout layout = layout_of(llama);
    EXPECT_EQ(parse(layout, R"( {"name": "f", "parameters": {"a": 1}})"), R"(||f {"a": 1})");
    EXPECT_EQ(parse(layout, R"(<|python_tag|>{"type": "function", "name": "f", "parameters": {}}; {"name": "f"})"),
              "||f {}|f {}");
    for (const std::string text : {R"({"name": "Ada", "age": 36} )", R"(So {"name": "f"})", "{ a }", R"({"a": )"}) {
        EXPECT_EQ(parse(layout, text), "|" + text);
    }
}

TEST(MessageParser, ReadsBothOfMistralsForms) {
    EXPECT_EQ(parse(layout_of(mistral_list),
                    R"([TOOL_CALLS] [{"name": "f", "arguments": {"a": 1}, "id": "abcdefghi"}, {"name": "get_time"}])"),
              R"(||f {"a": 1}|get_time {})");
    EXPECT_EQ(parse(layout_of(mistral_named),
                    R"([THINK]Hm[/THINK]Yes[TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS]get_time[CALL_ID]abcdefghi[ARGS]{})"),
              R"(Hm|Yes|f {"a": 1}|get_time {})");
}

TEST(MessageParser, TurnsTaggedArgumentsIntoJson) {
    const auto qwen = [](const std::string& key, const std::string& value) {
        return parse(layout_of(qwen_tags), "<tool_call>\n<function=f>\n<parameter=" + key + ">\n" + value +
                                               "\n</parameter>\n</function>\n</tool_call>");
    };
    EXPECT_EQ(qwen("text", "1\n\"é\" <b>\n"), R"(||f {"text": "1\n\"é\" <b>\n"})");
    EXPECT_EQ(qwen("text", ""), R"(||f {"text": ""})");
    EXPECT_EQ(qwen("maybe", "1"), R"(||f {"maybe": "1"})");
    EXPECT_EQ(qwen("maybe", "None"), R"(||f {"maybe": null})");
    EXPECT_EQ(qwen("any", "[1, 2]"), R"(||f {"any": [1, 2]})");
    EXPECT_EQ(qwen("any", "True"), R"(||f {"any": true})");
    EXPECT_EQ(qwen("any", "[1,"), R"(||f {"any": "[1,"})");
    EXPECT_EQ(parse(layout_of(qwen_tags), R"(<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>)"),
              R"(||f {"a": 1})");
    EXPECT_EQ(parse(layout_of(glm_tags),
                    "So\n<tool_call>f\n<arg_key>text</arg_key>\n<arg_value>1</arg_value>"
                    "<arg_key>a</arg_key><arg_value>1</arg_value></tool_call>\n"
                    "<tool_call>get_time</tool_call>"),
              R"(|So|f {"text": "1", "a": 1}|get_time {})");
}

TEST(MessageParser, KeepsWhatItCanOfABrokenCall) {
    const Layout layout = layout_of(hermes);
    for (const std::string text :
         {"<tool_call>", "<tool_call> f(1) </tool_call>", R"(<tool_call>{"name": "f)",
          R"(<tool_call>{"name": "g", "arguments": {}}</tool_call>)", "<tool_call></tool_call>",
          "<tool_call>{'name': 'f'}</tool_call>", R"(<tool_call>{"name": 1}</tool_call>)"}) {
        EXPECT_EQ(parse(layout, text), "|" + text);
    }
    const std::string next = R"(<tool_call>{"name":"get_time"}</tool_call>)";
    const std::string start = R"(<tool_call>{"name":"f","arguments":{"a":1)";
    EXPECT_EQ(parse(layout, start + "</tool_call>" + next), R"(||f {"a":1|get_time {})");
    EXPECT_EQ(parse(layout, start + "}}}</tool_call>" + next), R"(||f {"a":1}|get_time {})");
    EXPECT_EQ(parse(layout, start + "}}" + next), R"(||f {"a":1}|get_time {})");
}

TEST(MessageParser, SplitsReasoningOnlyAtTheStart) {
    Layout layout = layout_of(hermes);
    EXPECT_EQ(parse(layout, "<think>\n<tool_call>{\"name\":\"f\"}\n</think>\n\n<tool_call>{\"name\":\"f\"}"),
              "<tool_call>{\"name\":\"f\"}||f {}");
    layout.tools.clear();
    EXPECT_EQ(parse(layout, "\n<think>\nA < B\n</think>\n\nYes \n"), "A < B|Yes \n");
    EXPECT_EQ(parse(layout, "<think>cut </thi"), "cut </thi|");
    EXPECT_EQ(parse(layout, " <thin"), "| <thin");
    EXPECT_EQ(parse(layout, "Use <think>a</think>"), "|Use <think>a</think>");
    EXPECT_EQ(parse(layout_of(hermes, "assistant<think>\n"), "a</think>b"), "a|b");
    EXPECT_EQ(parse(layout_of("<channel|>"), "<|channel>thought\na\n<channel|>b"), "a|b");
    EXPECT_EQ(parse(layout_of(hermes, "<think>\n\n</think>\n\n"), "<think>a"), "|<think>a");
}

TEST(MessageParser, GivesTheSameMessageHoweverAnyTextIsDivided) {
    // clang-format off
    const std::array parts{
        "<tool_call>", "</tool_call>", "<think>", "</think>", "[THINK]", "[/THINK]", "[TOOL_CALLS]", "[ARGS]",
        "[CALL_ID]", "<|python_tag|>", "[TOOL_CALLS]f[ARGS]", "<tool_call><function=f>", "<parameter=text>",
        "</parameter>", "</function>", "<tool_call>f<arg_key>a<arg_value>", "</arg_value>", R"({"name":"f")",
        R"(,"arguments":{)", R"(<tool_call>{"name":"f","arguments":)", R"("name")",
        "{", "}", "[", "]", "\"", "\\", ":", ",", " ", "\n", "<", "f", "1", "é", "😀"};
    // clang-format on
    const std::array templates{hermes, llama, mistral_list, mistral_named, qwen_tags, glm_tags};
    std::mt19937 random(1);
    int with_calls = 0;
    for (int round = 0; round < 30'000 && !HasFailure(); ++round) {
        Layout layout = layout_of(templates[round % templates.size()]);
        layout.one_call = random() % 4 == 0;
        std::string text;
        for (auto count = random() % 14; count > 0; --count) text += parts[random() % parts.size()];
        const std::string parsed = parse(layout, text);
        if (parsed.contains("|f ")) {
            ++with_calls;
        } else if (!text.contains("<think>") && !text.contains("[THINK]")) {
            EXPECT_EQ(parsed, "|" + text) << "text without calls is never lost";
        }
    }
    EXPECT_GT(with_calls, 200);
}

}  // namespace
}  // namespace baton::openai
