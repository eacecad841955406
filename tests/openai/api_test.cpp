#include "openai/api.hpp"

#include <gmock/gmock.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>
#include <format>
#include <future>
#include <map>
#include <random>

#include "http/sse_parser.hpp"
#include "http/support/loop.hpp"
#include "http/support/raw_client.hpp"
#include "openai/tiny_served_model.hpp"

namespace baton::openai {
namespace {

namespace json = boost::json;
using generation::Finish;
using generation::Generated;
using generation::Started;
using model::testing::im_end;
using ::testing::HasSubstr;
using Script = std::vector<generation::Event>;

/// Holds generations whose events the test plays.
class ScriptedGenerator : public generation::Generator {
public:
    generation::Ticket generate(generation::Request /*request*/, generation::Sink sink) override {
        const int id = next_id_++;
        sinks_[id] = std::move(sink);
        return generation::Ticket([this, id] { sinks_.erase(id); },
                                  [this](std::uint32_t choice) { stopped.push_back(choice); });
    }

    [[nodiscard]] bool is_busy() const { return !sinks_.empty(); }

    /// Each event goes to the latest generation that is still open.
    void play(const Script& script) {
        for (const generation::Event& event : script) {
            if (!is_busy()) return;
            const generation::Sink sink = sinks_.rbegin()->second;
            sink(event);
        }
    }

    std::vector<std::uint32_t> stopped;

private:
    std::map<int, generation::Sink> sinks_;
    int next_id_ = 0;
};

/// One token for each byte, the last of them at the length limit.
Script spelling(std::string_view text, const Started& started = {}) {
    Script script{started};
    for (const unsigned char byte : text) script.emplace_back(Generated{.token = byte});
    std::get<Generated>(script.back()).finish = Finish::length;
    return script;
}

std::vector<std::string> events_of(const http::Response& response) {
    std::vector<std::string> events;
    EXPECT_TRUE(http::SseParser().feed(response.body, [&](std::string_view data) { events.emplace_back(data); }));
    return events;
}

/// Parsing also proves that the text is valid UTF-8.
json::value at(const std::string& text, std::string_view pointer) {
    json::parse_options options;
    options.numbers = json::number_precision::precise;
    return json::parse(text, {}, options).at_pointer(pointer);
}

std::string json_at(const std::string& text, std::string_view pointer) { return json::serialize(at(text, pointer)); }

http::Request completion(const std::string& more = "") {
    return {"POST", "/v1/completions", {}, R"({"prompt":"AB")" + more + "}"};
}

http::Request chat(const std::string& more = "") {
    return {"POST", "/v1/chat/completions", {}, R"({"messages":[{"role":"user","content":"Hi"}])" + more + "}"};
}

class OpenAiApi : public ::testing::Test {
protected:
    void SetUp() override {
        loop.run([&] { api.emplace(loop.io(), *loop.server, generator).serve(tiny_served_model()); });
    }

    void TearDown() override {
        loop.run([&] { api.reset(); });
    }

    http::Response ask(const http::Request& request, const Script& script) {
        auto response = std::async(std::launch::async, [&] { return loop.fetch(request); });
        EXPECT_TRUE(loop.eventually([&] { return generator.is_busy(); }));
        loop.run([&] {
            generator.play(script);
            EXPECT_FALSE(generator.is_busy());
        });
        return response.get().value();
    }

    http::testing::RawClient begin(const http::Request& request) {
        http::testing::RawClient client(loop.url().port);
        client.send(std::format("POST {} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", request.path, request.body.size(),
                                request.body));
        EXPECT_TRUE(loop.eventually([&] { return generator.is_busy(); }));
        return client;
    }

    http::testing::Loop loop;
    ScriptedGenerator generator;
    std::optional<Api> api;
};

TEST_F(OpenAiApi, AnswersAChatWhole) {
    const Started remote{true, "baton", "shm", 5, 4096, "d0"};
    const std::string body =
        ask(chat(), {remote, Generated{258}, Generated{.token = im_end, .finish = Finish::stop}}).body;
    EXPECT_EQ(at(body, "/object"), "chat.completion");
    EXPECT_EQ(at(body, "/model"), "org/tiny");
    EXPECT_EQ(
        json_at(body, "/choices"),
        R"([{"index":0,"message":{"role":"assistant","refusal":null,"content":" the"},"logprobs":null,"finish_reason":"stop"}])");
    EXPECT_EQ(json_at(body, "/usage"), R"({"prompt_tokens":18,"completion_tokens":2,"total_tokens":20,)"
                                       R"("prompt_tokens_details":{"cached_tokens":0}})");
    EXPECT_EQ(
        json_at(body, "/baton"),
        R"({"prefill":"remote","transferred_tokens":5,"transferred_bytes":4096,"backend":"baton","transport":"shm","decode_worker":"d0"})");
}

TEST_F(OpenAiApi, StreamsAChunkForEachTokenAndThenTheUsage) {
    const auto events = events_of(ask(chat(R"(,"stream":true,"stream_options":{"include_usage":true})"),
                                      spelling("aé", {.fallback = "lease \"7\" ran out"})));
    ASSERT_EQ(events.size(), 5);
    EXPECT_EQ(at(events[0], "/object"), "chat.completion.chunk");
    EXPECT_EQ(json_at(events[0], "/choices/0/delta"), R"({"role":"assistant","content":"a"})");
    EXPECT_EQ(json_at(events[1], "/choices/0"),
              R"({"index":0,"delta":{"content":""},"logprobs":null,"finish_reason":null})");
    EXPECT_EQ(json_at(events[2], "/choices/0"),
              R"({"index":0,"delta":{"content":"é"},"logprobs":null,"finish_reason":"length"})");
    EXPECT_EQ(json_at(events[3], "/choices"), "[]");
    EXPECT_EQ(at(events[3], "/usage/completion_tokens"), 3);
    EXPECT_EQ(at(events[3], "/baton/prefill"), "local");
    EXPECT_EQ(at(events[3], "/baton/fallback"), "lease \"7\" ran out");
    EXPECT_EQ(at(events[3], "/id"), at(events[0], "/id"));
    EXPECT_EQ(events[4], "[DONE]");
}

TEST_F(OpenAiApi, StreamsExactlyTheTextOfAWholeAnswer) {
    std::mt19937 random(1);
    const std::array parts{"a", "b", "\"", "\n", "\x01", "é", "😀", "\xC3", "\xFF"};
    for (int round = 0; round < 100; ++round) {
        std::string bytes;
        for (auto count = 1 + random() % 12; count > 0; --count) bytes += parts[random() % parts.size()];
        const std::string stops = R"(,"stop":["ab","é\n","😀😀"])";
        const std::string whole = ask(completion(stops), spelling(bytes)).body;
        auto events = events_of(ask(completion(stops + R"(,"stream":true)"), spelling(bytes)));
        events.pop_back();
        json::string joined;
        for (const std::string& event : events) joined += at(event, "/choices/0/text").as_string();
        ASSERT_EQ(at(whole, "/choices/0/text"), joined);
        ASSERT_EQ(at(whole, "/choices/0/finish_reason"), at(events.back(), "/choices/0/finish_reason"));
        ASSERT_EQ(at(whole, "/usage/completion_tokens"), events.size());
        ASSERT_EQ(at(whole, "/baton"), at(events.back(), "/baton"));
    }
}

TEST_F(OpenAiApi, EndsAtAStopOnceMinTokensHavePassed) {
    const std::string body = ask(completion(R"(,"stop":"xy","min_tokens":2)"), spelling("xyaxybbb")).body;
    EXPECT_EQ(json_at(body, "/choices/0"), R"({"index":0,"text":"xya","logprobs":null,"finish_reason":"stop"})");
    EXPECT_EQ(at(body, "/usage/completion_tokens"), 5);
    EXPECT_EQ(at(ask(completion(R"(,"stop":"xy")"), spelling("ax")).body, "/choices/0/text"), "ax");
}

TEST_F(OpenAiApi, CountsEndTokensAndShowsNone) {
    const auto first =
        events_of(ask(chat(R"(,"stream":true)"), {Started{}, Generated{.token = im_end, .finish = Finish::stop}}));
    EXPECT_EQ(json_at(first.at(0), "/choices/0"),
              R"({"index":0,"delta":{"role":"assistant","content":""},"logprobs":null,"finish_reason":"stop"})");
    const Script ignored{Started{}, Generated{im_end}, Generated{.token = 'a', .finish = Finish::length}};
    const std::string body = ask(completion(R"(,"ignore_eos":true)"), ignored).body;
    EXPECT_EQ(at(body, "/choices/0/text"), "a");
    EXPECT_EQ(at(body, "/usage/completion_tokens"), 2);
}

TEST_F(OpenAiApi, GivesLogprobsExactlyInBothShapes) {
    constexpr float awkward = -0.1F / 3;
    const Script script{Started{}, Generated{258, awkward, {{258, awkward}, {'b', -INFINITY}}},
                        Generated{0xC3, -2, {{'a', -0.0F}}, Finish::length}};
    const std::string legacy = ask(completion(R"(,"logprobs":2)"), script).body;
    EXPECT_EQ(at(legacy, "/choices/0/logprobs/token_logprobs/0").as_double(), static_cast<double>(awkward));
    EXPECT_THAT(legacy, HasSubstr(R"("tokens":[" the","bytes:\\xc3"])"));
    EXPECT_THAT(legacy, HasSubstr(R"(,"b":-9999.0},{"a":-0.0,"bytes:\\xc3":-2.0}],"text_offset":[0,4]})"));

    const auto events = events_of(ask(chat(R"(,"logprobs":true,"top_logprobs":2,"stream":true)"), script));
    EXPECT_EQ(at(events.at(0), "/choices/0/logprobs/content/0/logprob").as_double(), static_cast<double>(awkward));
    EXPECT_THAT(events.at(1), HasSubstr(R"({"content":[{"token":"bytes:\\xc3","logprob":-2.0,"bytes":[195],)"
                                        R"("top_logprobs":[{"token":"a","logprob":-0.0,"bytes":[97]}]}],)"));
}

TEST_F(OpenAiApi, NumbersTheChoicesOfSeveralPromptsAndStopsEachAlone) {
    const auto token = [](char byte, std::uint32_t choice, std::optional<Finish> finish = {}) {
        return Generated{.token = byte, .finish = finish, .choice = choice};
    };
    const Script script{Started{.cached_tokens = 1},
                        token('d', 1),
                        token('!', 1),
                        token('x', 1),
                        token('c', 0, Finish::length),
                        Started{.cached_tokens = 2},
                        token('b', 1, Finish::length),
                        token('a', 0, Finish::length)};
    http::Request request{"POST", "/v1/completions", {}, R"({"prompt":["ABC","DE"],"n":2,"stop":"!"})"};
    const std::string body = ask(request, script).body;
    for (int index = 0; index < 4; ++index) {
        EXPECT_EQ(json_at(body, std::format("/choices/{}", index)),
                  std::format(R"({{"index":{},"text":"{:c}","logprobs":null,"finish_reason":"{}"}})", index,
                              'a' + index, index == 3 ? "stop" : "length"));
    }
    EXPECT_EQ(json_at(body, "/usage"), R"({"prompt_tokens":5,"completion_tokens":5,"total_tokens":10,)"
                                       R"("prompt_tokens_details":{"cached_tokens":3}})");
    EXPECT_THAT(generator.stopped, ::testing::ElementsAre(1));

    request.body.insert(1, R"("stream":true,)");
    auto events = events_of(ask(request, script));
    events.pop_back();
    std::string order;
    for (const std::string& event : events) order += json_at(event, "/choices/0/index");
    EXPECT_EQ(order, "33210");
}

TEST_F(OpenAiApi, EchoesThePromptWithItsScores) {
    const Started scored{.prompt_scores = {{'B', -1, {{'C', -0.5}}}}};
    const std::string body =
        ask(completion(R"(,"echo":true,"logprobs":1)"), {scored, Generated{'c', -2, {}, Finish::length}}).body;
    EXPECT_THAT(body, HasSubstr(R"("text":"ABc","logprobs":{"tokens":["A","B","c"],"token_logprobs":[null,-1.0,-2.0],)"
                                R"("top_logprobs":[null,{"C":-0.5,"B":-1.0},{"c":-2.0}],"text_offset":[0,1,2]})"));
    EXPECT_EQ(ask(completion(R"(,"echo":true,"logprobs":1)"), spelling("c")).status, 502);
}

TEST_F(OpenAiApi, AnswersInValidJsonWhenACallIsBroken) {
    loop.run([&] { api->serve(std::make_shared<ServedModel>(edited_model(nullptr, 1000))); });
    const std::string tools = R"(,"tools":[{"type":"function","function":{"name":"f"}}])";
    const Script script = spelling(
        "<tool_call>{\"name\xFF<tool_call>\" </tool_call>"
        "<tool_call>{\"name\":\"f\",\"arguments\":{\"a\":\"\xC3");
    const std::string body = ask(chat(tools), script).body;
    EXPECT_EQ(at(body, "/choices/0/message/content"), "<tool_call>{\"name\uFFFD<tool_call>\" </tool_call>");
    EXPECT_EQ(json_at(body, "/choices/0/message/tool_calls/0/function"),
              "{\"name\":\"f\",\"arguments\":\"{\\\"a\\\":\\\"\uFFFD\"}");
    EXPECT_EQ(at(body, "/choices/0/finish_reason"), "length");

    const std::string next =
        ask(chat(tools + R"(,"parallel_tool_calls":false)"), spelling(R"(<tool_call>{"name":"f"}</tool_call>more)"))
            .body;
    EXPECT_EQ(at(next, "/choices/0/message/content"), nullptr);
    EXPECT_EQ(at(next, "/choices/0/finish_reason"), "tool_calls");
}

TEST_F(OpenAiApi, RefusesToHoldAReplyOfMoreThan64MiB) {
    Script script(80'000, Generated{'a', -1, std::vector<generation::Alternative>(20, {'b', -1})});
    script.front() = Started{};
    std::get<Generated>(script.back()).finish = Finish::length;
    EXPECT_THAT(ask(chat(R"(,"logprobs":true)"), script).body.substr(0, 200), HasSubstr("longer than 64 MiB"));
}

TEST_F(OpenAiApi, FailsWithAStatusBeforeTheFirstTokenAndWithAnEventAfterIt) {
    const http::Request streamed = chat(R"(,"stream":true)");
    EXPECT_EQ(ask(streamed, {Error{Errc::would_block, "full"}}).status, 429);
    EXPECT_EQ(ask(streamed, {Started{}, Error{Errc::unavailable, "gone"}}).status, 503);
    EXPECT_EQ(ask(streamed, {Started{}, Generated{-1}}).status, 502);
    EXPECT_EQ(ask(streamed, {Started{}, Generated{.choice = 1}}).status, 502);
    EXPECT_EQ(ask(streamed, {Started{}, Generated{.finish = Finish::stuck}}).status, 400);

    const Script late{Started{}, Generated{'a'}, Error{Errc::unavailable, "gone"}};
    EXPECT_EQ(ask(chat(), late).status, 503);
    const auto events = events_of(ask(streamed, late));
    ASSERT_EQ(events.size(), 2);
    EXPECT_EQ(at(events[1], "/error/message"), "gone");
}

TEST_F(OpenAiApi, StopsGeneratingWhenTheClientLeaves) {
    for (const Script& so_far : {Script{}, Script{Started{}, Generated{'a'}}}) {
        for (const char* more : {"", R"(,"stream":true)"}) {
            auto client = begin(chat(more));
            loop.run([&] { generator.play(so_far); });
            client.close();
            ASSERT_TRUE(loop.eventually([&] { return !generator.is_busy(); }));
        }
    }
}

TEST_F(OpenAiApi, EndsItsRequestsWhenDestroyed) {
    auto client = begin(chat(R"(,"stream":true)"));
    loop.run([&] {
        generator.play({Started{}, Generated{'a'}});
        api.reset();
        EXPECT_FALSE(generator.is_busy());
    });
    EXPECT_THAT(client.read_through("\r\n0\r\n\r\n"), HasSubstr("shutting down"));
    EXPECT_EQ(loop.fetch(chat()).value().status, 503);
}

TEST_F(OpenAiApi, ListsItsModelAndWaitsForOne) {
    EXPECT_EQ(at(loop.fetch({.path = "/v1/models"}).value().body, "/data/0/id"), "org/tiny");
    EXPECT_EQ(at(loop.fetch({.path = "/v1/models/org%2Ftiny"}).value().body, "/max_model_len"), 100);
    EXPECT_EQ(loop.fetch({.path = "/v1/models/other%"}).value().status, 404);
    EXPECT_EQ(at(loop.fetch(chat(R"(,"model":"other")")).value().body, "/error/code"), "model_not_found");
    loop.run([&] { api->serve(nullptr); });
    EXPECT_EQ(loop.fetch(chat()).value().status, 503);
}

}  // namespace
}  // namespace baton::openai
