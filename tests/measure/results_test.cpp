#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "measure/serving/load/protocol.hpp"
#include "measure/serving/load/sweep.hpp"
#include "measure/serving/results/summary.hpp"

namespace baton::measure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Limits limits(const std::vector<std::string>& pairs) { return Limits::parse(pairs).value(); }

const Sample steady{.token_s = {0.1, 0.11, 0.13}, .input_tokens = 10, .output_tokens = 3};
const Sample stalled{.start_s = 0.05, .token_s = {0.5, 0.9}, .input_tokens = 100, .output_tokens = 5};
const Sample single{.start_s = 1, .token_s = {0.3}, .input_tokens = 1, .output_tokens = 1};
const Sample broken{.token_s = {9, 19}, .input_tokens = 1000, .output_tokens = 2, .error = "cut"};

TEST(Summary, FollowsThePeersDefinitions) {
    const measure::Run run{.duration_s = 2, .limits = limits({"gap:50"}), .samples = {steady, stalled, single, broken}};
    const auto summary = summarize(run, {.metrics = {"ttft", "tpot", "itl", "e2el", "gap"}, .percentiles = {75, 99.9}});
    for (const auto& [key, value] : std::map<std::string, double>{{"completed", 3},
                                                                  {"failed", 1},
                                                                  {"total_input_tokens", 111},
                                                                  {"output_throughput", 4.5},
                                                                  {"request_goodput", 1},
                                                                  {"good_request_percent", 50},
                                                                  {"max_concurrent_requests", 2},
                                                                  {"median_ttft_ms", 300},
                                                                  {"std_ttft_ms", 163.2993},
                                                                  {"p75_ttft_ms", 400},
                                                                  {"mean_tpot_ms", 57.5},
                                                                  {"median_itl_ms", 20},
                                                                  {"p99.9_itl_ms", 399.24},
                                                                  {"max_e2el_ms", 900},
                                                                  {"mean_gap_ms", 210}}) {
        EXPECT_NEAR(find_figure(summary, key).value().value, value, 1e-3) << key;
    }
}

TEST(Summary, LeavesOutWhatHasNoSamples) {
    const auto summary = summarize({.duration_s = 1, .samples = {single}}, {});
    EXPECT_TRUE(find_figure(summary, "mean_ttft_ms"));
    for (const char* key : {"mean_tpot_ms", "p99_itl_ms", "mean_e2el_ms", "request_goodput", "total_cached_tokens"}) {
        EXPECT_FALSE(find_figure(summary, key)) << key;
    }
    EXPECT_THAT(format_summary({.duration_s = 1, .samples = {broken, broken}}, {}), HasSubstr("2 failed: cut"));
}

TEST(Limits, EachOneDecides) {
    for (const auto& [met, missed] : std::vector<std::pair<std::vector<std::string>, std::vector<std::string>>>{
             {{"ttft:501"}, {"ttft:499"}},
             {{"ttft:100", "ttft_per_token:4.01"}, {"ttft:100", "ttft_per_token:3.99"}},
             {{"ttft_per_token:5.01"}, {"ttft_per_token:4.99"}},
             {{"tpot:101"}, {"tpot:99"}},
             {{"e2el:901"}, {"e2el:899"}},
             {{"gap:401"}, {"gap:399"}}}) {
        EXPECT_TRUE(limits(met).met_by(stalled)) << met.back();
        EXPECT_FALSE(limits(missed).met_by(stalled)) << missed.back();
    }
    EXPECT_FALSE(limits({"ttft:1e9"}).met_by(broken));
    for (const char* bad : {"ttft", "ttft:", "ttft:-1", "ttft:nan", "itl:5", "ttft:5ms"}) {
        EXPECT_FALSE(Limits::parse(std::vector<std::string>{bad})) << bad;
    }
}

TEST(Sweep, FindsAnyCapacityWithinItsPrecision) {
    for (const double capacity : {0.03, 0.9, 1.0, 7.3, 400.0}) {
        Verdicts tried;
        for (std::optional rate = 1.0; rate; rate = next_rate(tried, 10)) tried[*rate] = *rate <= capacity;
        EXPECT_LE(tried.size(), 13);
        EXPECT_LE(highest_passing(tried), capacity);
        EXPECT_GE(highest_passing(tried), capacity / 1.1);
    }
}

/// Event number i comes at second i.
Sample read_reply(const std::vector<std::string>& events) {
    Sample sample;
    ReplyReader reader(sample);
    for (std::size_t i = 0; i < events.size(); ++i) reader.take_body("data: " + events[i] + "\n\n", i);
    reader.finish({});
    return sample;
}

const std::string role = R"({"choices":[{"delta":{"role":"assistant","content":""}}]})";
const std::string word = R"({"choices":[{"delta":{"content":"a"},"finish_reason":null}]})";
const std::string part = R"({"choices":[{"text":""}]})";
const std::string closing = R"({"choices":[{"delta":{},"finish_reason":"stop"}]})";

std::string usage(int tokens) {
    return R"({"choices":[],"baton":{"prefill":"remote","transferred_tokens":4},"usage":{"prompt_tokens":9,)"
           R"("prompt_tokens_details":{"cached_tokens":2},"completion_tokens":)" +
           std::to_string(tokens) + "}}";
}

TEST(ReplyReader, CountsEmptyTokensButNotTheFrameAroundThem) {
    const Sample sample = read_reply({role, part, word, closing, usage(2), "[DONE]"});
    EXPECT_THAT(sample.token_s, ElementsAre(1, 2));
    EXPECT_EQ(sample.input_tokens, 9);
    EXPECT_EQ(sample.cached_tokens, 2);
    EXPECT_EQ(sample.hand_off.value().transferred_tokens, 4);
    EXPECT_THAT(read_reply({role, word, closing, usage(2)}).token_s, ElementsAre(1, 2));
    EXPECT_THAT(read_reply({role, closing}).token_s, ElementsAre(1));
    EXPECT_EQ(read_reply({word, word, closing}).output_tokens, 2);
}

TEST(ReplyReader, SaysWhyAReplyFailed) {
    EXPECT_THAT(read_reply({word}).error, HasSubstr("ended before"));
    EXPECT_THAT(read_reply({role, "[DONE]"}).error, HasSubstr("no token"));
    EXPECT_EQ(read_reply({word, R"({"error":{"message":"full\u001b"}})", "[DONE]"}).error, "error event: full?");
    EXPECT_THAT(read_reply({word, "{", closing}).error, HasSubstr("malformed"));
}

TEST(ReplyReader, DamagedRepliesFailOrHaveTimesInOrder) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    const std::vector<std::string> pieces{"null", "[]", "{}", "-1", "1e99", "\"", ":", ",", "true", "\n\n"};
    for (int round = 0; round < 3000; ++round) {
        std::vector<std::string> events{role, part, word, closing, usage(3), "[DONE]"};
        std::ranges::shuffle(events, random);
        std::string& event = events[random() % events.size()];
        event.replace(random() % event.size(), random() % 5, pieces[random() % pieces.size()]);
        const Sample sample = read_reply(events);
        ASSERT_TRUE(!sample.ok() || (!sample.token_s.empty() && std::ranges::is_sorted(sample.token_s))) << event;
    }
}

}  // namespace
}  // namespace baton::measure
