#include "openai/job.hpp"

#include <gmock/gmock.h>

#include <boost/json/parse.hpp>
#include <format>
#include <random>

#include "openai/tiny_served_model.hpp"

namespace baton::openai {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

const std::string hello = R"("messages":[{"role":"user","content":"Hi"}])";

OrRefusal<Job> completion(const std::string& members) {
    return prepare_job(Endpoint::completions, "{" + members + "}", *tiny_served_model());
}

OrRefusal<Job> chat(const std::string& members) {
    return prepare_job(Endpoint::chat, "{" + members + "}", *tiny_served_model());
}

/// The field that a 400 blames, or what happened instead.
std::string blamed(const OrRefusal<Job>& job) {
    if (job) return "(accepted)";
    if (job.error().status != 400) return job.error().body;
    const auto param = boost::json::parse(job.error().body).at_pointer("/error/param");
    return param.is_null() ? "(body)" : std::string(param.as_string());
}

std::string prompt_text(const Job& job) {
    std::string text;
    for (const auto token : job.requests[0].prompt) text += tiny_served_model()->vocabulary->piece(token);
    return text;
}

const std::string every_option =
    R"("model":"default","temperature":0.5,"top_p":0,"top_k":7,"min_p":0.25,"seed":18446744073709551615,)"
    R"("repetition_penalty":1.5,"presence_penalty":-1,"frequency_penalty":2,"logit_bias":{"274":-100},"stop":["a",""],)"
    R"("max_tokens":9.0,"min_tokens":2,"ignore_eos":true,"stream":true,"stream_options":{"include_usage":true})";

TEST(Job, CarriesEveryOption) {
    const Job job = completion(every_option + R"(,"prompt":"A<|im_end|>","logprobs":3)").value();
    EXPECT_THAT(job.requests[0].prompt, ElementsAre('A', model::testing::im_end));
    EXPECT_THAT(job.requests[0].sampling,
                FieldsAre(0.5, 0, 0.25, 7, 1.5, -1, 2, ElementsAre(FieldsAre(274, -100)), UINT64_MAX));
    EXPECT_EQ(job.requests[0].max_tokens, 9);
    EXPECT_EQ(job.requests[0].min_tokens, 2);
    EXPECT_EQ(job.requests[0].top_logprobs, 3);
    EXPECT_THAT(job.stops, ElementsAre("a"));
    EXPECT_TRUE(job.requests[0].ignore_eos && job.stream && job.usage_at_end);
}

TEST(Job, TakesNullsAndIdleValuesAsDefaults) {
    const std::string idle =
        R"("prompt":[[1,2]],"model":null,"temperature":null,"stop":null,"seed":null,"max_tokens":null,"top_k":-1,"n":1,)"
        R"("best_of":1.0,"echo":false,"tools":[],"response_format":{"type":"text"},"user":"u","unheard_of":null)";
    const Job job = completion(idle).value();
    EXPECT_THAT(job.requests[0].prompt, ElementsAre(1, 2));
    EXPECT_THAT(job.requests[0].sampling, FieldsAre(1, 1, 0, 0, 1, 0, 0, ElementsAre(), ::testing::_));
    EXPECT_NE(job.requests[0].sampling.seed, completion(idle).value().requests[0].sampling.seed);
    EXPECT_EQ(job.requests[0].max_tokens, 16);
    EXPECT_FALSE(job.requests[0].top_logprobs);
}

TEST(Job, RendersAChatAndLetsItFillTheContext) {
    const Job job =
        chat(R"("messages":[{"role":"developer","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]},)"
             R"({"role":"assistant","content":null,"refusal":null,"tool_calls":[]}])")
            .value();
    EXPECT_EQ(prompt_text(job),
              "<|im_start|>system\na\nb<|im_end|>\n<|im_start|>assistant\n<|im_end|>\n<|im_start|>assistant\n");
    EXPECT_EQ(job.requests[0].prompt.size() + job.requests[0].max_tokens, 100);
    EXPECT_EQ(chat(hello + R"(,"max_tokens":5,"max_completion_tokens":6)").value().requests[0].max_tokens, 6);
}

TEST(Job, GivesTheTemplateItsArgumentsAndHasOneBeginningToken) {
    const auto edit = [](gguf_context* file) {
        gguf_set_val_bool(file, "tokenizer.ggml.add_bos_token", true);
        gguf_set_val_str(file, "tokenizer.chat_template", "{{ bos_token }}{{ mood }}");
    };
    const ServedModel model = edited_model(edit, 9);
    const auto prompt = [&](Endpoint endpoint, const std::string& body) {
        return prepare_job(endpoint, body, model).value().requests[0].prompt;
    };
    const std::vector<generation::Token> expected{model::testing::end_of_text, 'A'};
    EXPECT_EQ(prompt(Endpoint::chat, "{" + hello + R"(,"chat_template_kwargs":{"mood":"A"}})"), expected);
    EXPECT_EQ(prompt(Endpoint::completions, R"({"prompt":"A"})"), expected);
    EXPECT_EQ(prompt(Endpoint::completions, R"({"prompt":"<|endoftext|>A"})"), expected);
}

TEST(Job, NamesTheOptionThatIsWrongOrUnsupported) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"temperature", "-1"},
        {"temperature", R"("hot")"},
        {"top_p", "1.5"},
        {"top_k", "1.5"},
        {"min_p", "1e999"},
        {"seed", "[]"},
        {"repetition_penalty", "0"},
        {"presence_penalty", "3"},
        {"max_tokens", "0"},
        {"min_tokens", "99"},
        {"stream", "1"},
        {"stream_options", "true"},
        {"stop", "[1]"},
        {"stop", '"' + std::string(1025, 'x') + '"'},
        {"logit_bias", R"({"275":1})"},
        {"logit_bias", R"({"1x":1})"},
        {"logit_bias", R"({"1":101})"},
        {"top_logprobs", "1"},
        {"model", "1"},
        {"n", "0"},
        {"n", "129"},
        {"best_of", "2"},
        {"reasoning_effort", R"("low")"},
        {"echo", "true"},
        {"tools", "{}"},
        {"tool_choice", R"("any")"},
        {"tool_choice", R"("required")"},
        {"response_format", R"("json")"},
        {"guided_regex", R"("a")"},
        {"chat_template_kwargs", R"({"messages":[]})"},
    };
    for (const auto& [name, value] : cases) {
        EXPECT_EQ(blamed(chat(std::format(R"({},"{}":{})", hello, name, value))), name) << value;
    }
}

TEST(Job, NamesThePartOfThePromptThatIsWrong) {
    for (const char* prompt :
         {"null", R"("")", "[]", "7", "[275]", "[-1]", "[1.5]", R"([1,"a"])", R"(["a",7])", "[[1],[]]"}) {
        EXPECT_EQ(blamed(completion(std::string(R"("prompt":)") + prompt)), "prompt") << prompt;
    }
    EXPECT_EQ(blamed(chat(R"("messages":[])")), "messages");
    EXPECT_EQ(blamed(chat(R"("messages":[1])")), "messages[0]");
    EXPECT_EQ(blamed(chat(R"("messages":[{"role":"im_end","content":""}])")), "messages[0].role");
    EXPECT_EQ(blamed(chat(R"("messages":[{"role":"user"}])")), "messages[0].content");
    EXPECT_EQ(blamed(chat(R"("messages":[{"role":"user","content":[{"type":"input_audio"}]}])")),
              "messages[0].content[0].type");
    EXPECT_EQ(chat(hello + R"(,"model":"other")").error().status, 404);
}

TEST(Job, NamesThePartOfAToolOrFormatThatIsWrong) {
    const auto with = [](const std::string& members) { return blamed(chat(hello + "," + members)); };
    const std::string tool = R"({"type":"function","function":{"name":"f"}})";
    EXPECT_EQ(with(R"("tools":[{}])"), "tools[0].function");
    EXPECT_EQ(with(R"("tools":[{"type":"web_search"}])"), "tools[0].type");
    EXPECT_EQ(with(R"("tools":[{"function":{"name":"a\"b"}}])"), "tools[0].function.name");
    EXPECT_EQ(with(R"("tools":[)" + tool + "," + tool + "]"), "tools[1].function.name");
    EXPECT_EQ(with(R"("tool_choice":)" + tool), "tool_choice.function.name");
    EXPECT_EQ(with(R"("response_format":{"type":"yaml"})"), "response_format.type");
    EXPECT_EQ(with(R"("response_format":{"type":"json_schema"})"), "response_format.json_schema");
    EXPECT_EQ(with(R"("response_format":{"type":"json_object"},"ignore_eos":true)"), "ignore_eos");
    EXPECT_EQ(blamed(chat(R"("messages":[{"role":"user","content":"","tool_calls":[)" + tool + "]}]")),
              "messages[0].tool_calls");
}

TEST(Job, LearnsFromTheSchemaWhichTaggedArgumentsAreText) {
    const auto edit = [](gguf_context* file) {
        gguf_set_val_str(file, "tokenizer.chat_template", "tool_calls <tool_call> <arg_key>");
    };
    const std::string tools = R"(,"tools":[{"function":{"name":"f","parameters":{"properties":{"a":{"type":"string"},)"
                              R"("b":{"anyOf":[{"type":"string"},{"type":"null"}]},"c":{"type":["string","number"]},)"
                              R"("d":{"anyOf":[{"type":"string"},{"$ref":"#"}]},"e":true}}}}]})";
    EXPECT_THAT(prepare_job(Endpoint::chat, "{" + hello + tools, edited_model(edit, 99)).value().layout.value_kinds,
                ElementsAre(FieldsAre(FieldsAre("f", "a"), ValueKind::text),
                            FieldsAre(FieldsAre("f", "b"), ValueKind::text_or_null)));
}

TEST(Job, TakesBackABrokenCallAndAnotherModelsId) {
    const auto rendered = [](const std::string& markers, const std::string& shown) {
        const std::string source = "{#" + markers + "#}{% set call = messages[0].tool_calls[0] %}" + shown;
        const auto edit = [&](gguf_context* file) {
            gguf_set_val_str(file, "tokenizer.chat_template", source.c_str());
        };
        const std::string body =
            R"({"messages":[{"role":"assistant","tool_calls":[{"id":"call_1","function":)"
            R"({"name":"f","arguments":"{1"}}]},{"role":"tool","tool_call_id":"call_1","content":""}]})";
        return prompt_text(prepare_job(Endpoint::chat, body, edited_model(edit, 99)).value());
    };
    EXPECT_EQ(rendered("[TOOL_CALLS]", "{{ call.id | length }} {{ call.id == messages[1].tool_call_id }}"), "9 True");
    EXPECT_EQ(rendered("<tool_call><arg_key>", "{{ call.function.arguments.values() | join }}"), "{1");
}

TEST(Job, GivesEachPromptItsOwnRoom) {
    const Job job = completion(R"("prompt":["a",")" + std::string(95, 'x') + R"("],"n":3,"echo":true)").value();
    ASSERT_EQ(job.requests.size(), 2);
    EXPECT_EQ(job.requests[0].max_tokens, 16);
    EXPECT_EQ(job.requests[1].max_tokens, 5);
    EXPECT_EQ(job.requests[1].choices, 3);
    EXPECT_FALSE(job.requests[1].score_prompt);
}

TEST(Job, KeepsItsLimits) {
    std::string prompts = R"("n":128,"prompt":[)";
    for (int count = 0; count < 7; ++count) prompts += '"' + std::string(80, 'x') + "\",";
    EXPECT_EQ(blamed(completion(prompts + R"("a"])")), "(accepted)");
    EXPECT_EQ(blamed(completion(prompts + R"("a","b"])")), "prompt");
    EXPECT_EQ(blamed(completion(prompts + R"("a"],"echo":true,"logprobs":20)")), "echo");

    const auto with_prompt = [](std::size_t length, const std::string& more = "") {
        return completion(R"("prompt":")" + std::string(length, 'x') + '"' + more);
    };
    EXPECT_EQ(with_prompt(99).value().requests[0].max_tokens, 1);
    EXPECT_EQ(blamed(with_prompt(99, R"(,"max_tokens":2)")), "max_tokens");
    EXPECT_THAT(with_prompt(100).error().body, HasSubstr("context_length_exceeded"));
    EXPECT_THAT(with_prompt(1 << 20).error().body, HasSubstr("context_length_exceeded"));
    EXPECT_THAT(completion(R"("user":)" + std::string(100'000, '[')).error().body, HasSubstr("nests deeper"));
    EXPECT_EQ(blamed(completion("\"prompt\":\"\xFF\"")), "(body)");
    EXPECT_EQ(blamed(completion(R"("prompt":"\udcff")")), "(body)");
}

void mutate(std::string& body, std::mt19937& random) {
    const std::array values{
        "null", "true", "-1", "0",     "1e400",           "0.5",       "4294967296", "18446744073709551616",
        "[]",   "[[]]", "{}", R"("")", R"("<|im_end|>")", R"([null])", R"({"é":{}})"};
    const std::size_t at = random() % body.size();
    const std::size_t colon = body.find(':', at);
    if (random() % 3 == 0 || colon == std::string::npos) {
        body.replace(at, random() % 3, 1,
                     random() % 2 == 0 ? body[random() % body.size()] : static_cast<char>(random()));
    } else {
        body.replace(colon + 1, body.find_first_of(",}", colon) - colon - 1, values[random() % values.size()]);
    }
}

TEST(Job, IsSoundOrRefusedInValidJsonWhateverTheBody) {
    const ServedModel model = edited_model(nullptr, 1000);
    const std::string agent =
        R"({"n":2,"parallel_tool_calls":false,"tool_choice":{"type":"function","function":{"name":"f"}},)"
        R"("tools":[{"type":"function","function":{"name":"f","strict":true,"parameters":{"required":["a"],)"
        R"("properties":{"a":{"type":"integer","minimum":1,"maximum":9}}}}}],"messages":[{"role":"assistant",)"
        R"("tool_calls":[{"id":"1","function":{"name":"f","arguments":"{}"}}]},{"role":"tool","content":"x"}]})";
    const std::string scored =
        R"({"prompt":["a",[1]],"echo":true,"logprobs":1,"max_tokens":0,"response_format":{"type":"json_schema",)"
        R"("json_schema":{"schema":{"type":"array","minItems":1,"items":{"pattern":"^a+$","maxLength":3}}}}})";
    const std::array seeds{"{" + every_option + R"(,"prompt":[1,2],"logprobs":1,"n":1})",
                           "{" + every_option +
                               R"(,"logprobs":true,"top_logprobs":2,"chat_template_kwargs":{"a":1},)"
                               R"("messages":[{"role":"user","name":"n","content":[{"type":"text","text":"é"}]}]})",
                           scored, agent};
    std::mt19937 random(1);
    int accepted = 0;
    for (int round = 0; round < 20'000; ++round) {
        std::string body = seeds[round % seeds.size()];
        for (auto count = 1 + random() % 3; count > 0; --count) mutate(body, random);
        const auto job = prepare_job(round % 2 == 0 ? Endpoint::completions : Endpoint::chat, body, model);
        if (!job) {
            ASSERT_TRUE(job.error().status == 400 || job.error().status == 404) << body;
            ASSERT_TRUE(boost::json::parse(job.error().body).at_pointer("/error/message").is_string()) << body;
            continue;
        }
        ++accepted;
        const generation::Request& request = job->requests.back();
        ASSERT_TRUE(!request.prompt.empty() && request.prompt.size() + request.max_tokens <= 1000) << body;
        ASSERT_TRUE(request.max_tokens >= std::max(request.min_tokens, request.score_prompt ? 0U : 1U)) << body;
        ASSERT_TRUE(request.sampling.temperature >= 0 && request.sampling.repetition_penalty > 0) << body;
        for (const auto token : request.prompt) ASSERT_LT(static_cast<std::size_t>(token), model.vocabulary->size());
    }
    EXPECT_GT(accepted, 200);
}

}  // namespace
}  // namespace baton::openai
