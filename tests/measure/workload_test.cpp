#include "measure/serving/workload/workload.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>

#include "base/random.hpp"
#include "measure/serving/workload/chats.hpp"
#include "measure/serving/workload/trace.hpp"

namespace baton::measure {
namespace {

using testing::HasSubstr;

struct File {
    explicit File(std::string_view text) { std::ofstream(path, std::ios::binary) << text; }
    ~File() { std::filesystem::remove(path); }
    std::filesystem::path path = std::filesystem::temp_directory_path() / ("baton-" + random_id());
};

std::size_t shared_tokens(const std::vector<Stretch>& a, const std::vector<Stretch>& b) {
    const auto left = tokens_of(a);
    const auto right = tokens_of(b);
    return std::ranges::mismatch(left, right).in1 - left.begin();
}

constexpr std::string_view mooncake =
    R"({"timestamp": 1500, "input_length": 1100, "output_length": 7, "hash_ids": [4, 5, 6]}
{"timestamp": 1000, "input_length": 1300, "output_length": 30, "hash_ids": [4.0, "5", 9]}
{"timestamp": 4000, "input_length": 600, "output_length": 0, "hash_ids": [4]}
)";
constexpr std::string_view azure =
    "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-02-29 23:59:59.2500000,40,5\n2024-03-01 00:00:01.0000000,1200,9\n";
constexpr std::string_view sharegpt = R"([
  {"conversations": [{"from": "system", "value": "Be brief."}, {"from": "human", "value": "What is a relay race?"},
                     {"from": "gpt", "value": "Runners pass a baton along."}, {"from": "Human", "value": "Why?"}]},
  {"conversations": []}
])";

TEST(Trace, EqualHashIdsBecomeEqualTokensAtAnyScale) {
    Trace trace = read_mooncake_trace(File(mooncake).path).value();
    ASSERT_EQ(trace.size(), 3);
    EXPECT_EQ(trace[1].arrival_s, 0.5);
    EXPECT_EQ(tokens_of(trace[0].prompt).size(), 1300);
    EXPECT_EQ(shared_tokens(trace[0].prompt, trace[1].prompt), 1024);
    EXPECT_EQ(shared_tokens(trace[0].prompt, trace[2].prompt), 512);

    scale_lengths(trace, 0.1, 0.5);
    EXPECT_EQ(length_of(trace[0].prompt), 130);
    EXPECT_EQ(shared_tokens(trace[0].prompt, trace[1].prompt), 102);
    EXPECT_EQ(trace[0].output_tokens, 15);
    EXPECT_EQ(trace[2].output_tokens, 1);
}

TEST(Trace, ReadsAzureAsSpreadsheetsSaveIt) {
    const Trace plain = read_azure_trace(File(azure).path).value();
    EXPECT_EQ(plain.at(1).arrival_s, 1.75);
    EXPECT_EQ(length_of(plain[1].prompt), 1200);
    EXPECT_EQ(plain[1].output_tokens, 9);
    for (const char* text : {
             "\xEF\xBB\xBFMarch\r\n\r\nGenerated Tokens;timestamp;context_tokens\r\n5;2024-02-29 "
             "23:59:59,25;40\r\n;;\r\n"
             "\"9\"; 2024-03-01 00:00:01 ;1200.0",
             "TIMESTAMP\tContextTokens\tGeneratedTokens\r2024-02-29T23:59:59.25Z\t40\t5\r2024-03-01T02:00:01+02:"
             "00\t1200\t9",
             "TIMESTAMP,ContextTokens,GeneratedTokens\n10,40,5\n11.75,1200,9\n",
         }) {
        EXPECT_EQ(read_azure_trace(File(text).path).value(), plain) << text;
    }
}

template <class Reader>
void expect_fault(Reader read, std::string_view good, const std::string& bad, const std::string& line_and_cause) {
    const File file(std::string(good) + bad);
    const auto result = read(file.path);
    ASSERT_FALSE(result) << bad;
    EXPECT_THAT(result.error().message, HasSubstr(file.path.string() + line_and_cause));
}

TEST(DataFile, NamesTheLineOfABadRow) {
    expect_fault(read_azure_trace, azure, "\n01/02/24 10:00:00,1,1", ":5: TIMESTAMP is \"01/02/24");
    expect_fault(read_azure_trace, azure, "7,2.000,1", ":4: ContextTokens is \"2.000\"");
    expect_fault(read_azure_trace, azure, "7,2,000,1", ":4: 4 cells");
    expect_fault(read_azure_trace, azure, "7,-2,1", ":4: ContextTokens is \"-2\"");
    expect_fault(read_azure_trace, azure, "7,2", ":4: GeneratedTokens is \"\"");
    expect_fault(read_azure_trace, "", "a,b\n1,2", ":1: expected a header");
    const auto read = [](const std::filesystem::path& path) { return read_mooncake_trace(path); };
    expect_fault(read, mooncake, R"({"timestamp": 1, "input_length": 5})", ":4: \"output_length\" is missing");
    expect_fault(read, mooncake, "{\"timestamp\": 1\n" + std::string(mooncake), ":4: this is not valid");
    expect_fault(read, mooncake, R"({"timestamp":1,"input_length":5,"output_length":1,"hash_ids":[1,2]})",
                 ":4: 2 hash");
    expect_fault(read_chats, "[\n{\"turns\": [\"a\"]},\n", "{\"turns\": [3]}]", ":3: a message");
    expect_fault(read_chats, "\n", R"({"messages": [{"role": "usr", "content": "a"}]})", ":2: the role \"usr\"");
    expect_fault(read_chats, "", std::string(100'000, '['), ":1: this is not valid");
}

TEST(DataFile, DamagedFilesLoadOrFailByName) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    constexpr std::string_view bytes = "{}[]\",:;\\\r\n\t -.e019T\xff";
    const auto damage = [&](std::string_view sample, auto read) {
        for (int round = 0; round < 400; ++round) {
            std::string text(sample);
            for (auto edits = 1 + (random() % 3); edits > 0; --edits) {
                text.replace(random() % text.size(), random() % 4, random() % 3, bytes[random() % bytes.size()]);
            }
            const File file(text);
            const auto result = read(file.path);
            ASSERT_TRUE(result ? !result->empty() : result.error().message.starts_with(file.path.string())) << text;
        }
    };
    damage(azure, read_azure_trace);
    damage(mooncake, [](const std::filesystem::path& path) { return read_mooncake_trace(path); });
    damage(sharegpt, read_chats);
}

TEST(Workload, ShareGptGivesFirstQuestionsOrAllOfThem) {
    const File file(sharegpt);
    const auto single = make_workload({.dataset = Dataset::sharegpt, .path = file.path, .count = 3}).value().sessions;
    ASSERT_EQ(single.size(), 3);
    EXPECT_EQ(single[2].turns, (std::vector<Turn>{{.text = "What is a relay race?", .output_tokens = 7}}));
    const auto chats = make_workload({.dataset = Dataset::multi_turn, .path = file.path, .count = 1}).value().sessions;
    EXPECT_EQ(chats[0].turns.at(1).text, "Why?");
}

TEST(Workload, MixedIsTheSameAtEveryRateAndSharesNoPrefix) {
    const WorkloadOptions options{.dataset = Dataset::mixed, .count = 41, .seed = 5, .document_share = 0.25};
    const auto slow = make_workload(options)->at(1, 0);
    const auto fast = make_workload(options)->at(4, 0);
    const auto salted = make_workload(options)->at(1, 9);
    EXPECT_EQ(std::ranges::count(slow, "document", &Session::kind), 10);
    EXPECT_NEAR(slow.back().arrival_s, 40, 1e-9);
    for (std::size_t i = 0; i < slow.size(); ++i) {
        const auto& prompt = slow[i].turns[0].made_up;
        EXPECT_EQ(length_of(prompt), slow[i].kind == "document" ? 768 : 32);
        EXPECT_EQ(slow[i].turns, fast[i].turns);
        EXPECT_DOUBLE_EQ(slow[i].arrival_s, 4 * fast[i].arrival_s);
        EXPECT_EQ(length_of(salted[i].turns[0].made_up), length_of(prompt));
        EXPECT_EQ(shared_tokens(salted[i].turns[0].made_up, prompt), 0);
        for (std::size_t j = 0; j < i; ++j) EXPECT_LE(shared_tokens(slow[j].turns[0].made_up, prompt), 1);
    }
    WorkloadOptions reseeded = options;
    ++reseeded.seed;
    EXPECT_NE(make_workload(reseeded)->at(1, 0), slow);
}

TEST(Workload, RandomLengthsFillTheirRangeAfterTheSharedPrefix) {
    const auto sessions = make_workload({.random = {20, 10}, .prefix_tokens = 8, .range_ratio = 0.5})->sessions;
    const auto input = [](const Session& session) { return session.turns[0].input_tokens(); };
    EXPECT_EQ(input(std::ranges::min(sessions, {}, input)), 18);
    EXPECT_EQ(input(std::ranges::max(sessions, {}, input)), 38);
    EXPECT_EQ(shared_tokens(sessions[0].turns[0].made_up, sessions[1].turns[0].made_up), 8);
    EXPECT_THAT(tokens_of({{{1, 200}}}, {7, 8}),
                testing::AllOf(testing::Each(testing::AnyOf(7, 8)), testing::Contains(8)));
}

TEST(Workload, BurstinessSetsTheVarianceOfGaps) {
    for (const double burstiness : {0.25, 1.0, 4.0, unlimited_rate}) {
        const auto sessions = make_workload({.count = 10'001, .burstiness = burstiness})->at(1, 0);
        double variance = 0;
        for (std::size_t i = 1; i < sessions.size(); ++i) {
            variance += std::pow(sessions[i].arrival_s - sessions[i - 1].arrival_s - 1, 2) / 10'000;
        }
        EXPECT_NEAR(variance, 1 / burstiness, 0.15 / burstiness);
    }
    EXPECT_EQ(make_workload({})->at(unlimited_rate, 0).back().arrival_s, 0);
}

TEST(Workload, ATraceKeepsItsTimesUnlessARateIsGiven) {
    const File file(mooncake);
    const Workload workload =
        make_workload({.dataset = Dataset::mooncake, .path = file.path, .trace_speed = 2}).value();
    EXPECT_EQ(workload.at(unlimited_rate, 0).back().arrival_s, 1.5);
    EXPECT_DOUBLE_EQ(workload.at(10, 0).back().arrival_s, 0.2);
}

}  // namespace
}  // namespace baton::measure
