#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <fstream>
#include <random>

#include "base/random.hpp"
#include "measure/accuracy/exam.hpp"
#include "measure/accuracy/statistics.hpp"

namespace baton::measure {
namespace {

using testing::HasSubstr;

/// Reads the test split from a folder with that one file.
Result<Problems> read_file(const Task& task, const std::string& name, std::string_view text) {
    const auto folder = std::filesystem::temp_directory_path() / ("baton-" + random_id());
    std::filesystem::create_directories(folder / "test");
    std::ofstream(folder / name, std::ios::binary) << text;
    auto problems = task.read(folder, "test");
    std::filesystem::remove_all(folder);
    return problems;
}

Result<Problems> read_csv(std::string_view text) { return read_file(mmlu, "test/fine_art_test.csv", text); }

constexpr std::string_view plain =
    "\"Who said \"\"no, never\"\";\nand when?\",Émile,,\"a,b\",5\" nail,C\nWhy?,w,x,y,z,A\n";

TEST(Mmlu, ReadsEachUsualLayoutAlike) {
    const Problems expected{
        {"fine_art", "Who said \"no, never\";\nand when?\nA. Émile\nB. \nC. a,b\nD. 5\" nail\nAnswer:", " C", "C"},
        {"fine_art", "Why?\nA. w\nB. x\nC. y\nD. z\nAnswer:", " A", "A"}};
    EXPECT_EQ(read_csv(plain).value(), expected);
    const std::string first = "\"Who said \"\"no, never\"\";\r\nand when?\";Émile;;a,b;\"5\"\" nail\"";
    for (const std::string& text : {
             "\xEF\xBB\xBF" + first + ";c\r\n;;;;;\r\n Why? ;w;x;y;z;A;",
             "Art\n\nquestion;choice0;choice1;choice2;choice3;answer\n" + first + ";2\nWhy?;w;x;y;z;0.0\n",
             "Answer;Question;A;B;C;D;id\rC;" + first + ";1\rA;Why?;w;x;y;z;2",
         }) {
        EXPECT_EQ(read_csv(text).value(), expected) << text;
    }
    constexpr std::string_view lines =
        R"({"subject":"fine_art","question":" Why?","choices":["w","x","y","z"],"answer":0})";
    EXPECT_EQ(read_file(mmlu, "test.jsonl", lines).value(), Problems{expected[1]});
}

TEST(Tasks, NameTheLineOfABadRow) {
    for (const auto& [row, words] : {std::pair{"Q,w,x,y,z,4", "the answer is \"4\""},
                                     {"Q,w,x,y,B", "5 cells, and with no header"},
                                     {"Q,w,x,y,z,1,000,B", "8 cells"},
                                     {",w,x,y,z,B", "the question is empty"},
                                     {"\"Q,w,x,y,z,B\n", "a quote is not closed"},
                                     {"Caf\xE9,w,x,y,z,B", "this is not UTF-8"}}) {
        EXPECT_THAT(read_csv(std::string(plain) + row).error().message,
                    HasSubstr(std::string("fine_art_test.csv:4: ") + words));
    }
    EXPECT_THAT(
        read_file(mmlu, "test.jsonl", R"({"subject":"s","question":"q","choices":["w"],"answer":0})").error().message,
        HasSubstr("test.jsonl:1: expected \"choices\""));
    for (const char* answer : {R"("6")", R"("#### six")", R"("#### 1 200")", "null"}) {
        const std::string text = std::format("\n{{\"question\": \"q\", \"answer\": {}}}", answer);
        EXPECT_THAT(read_file(gsm8k, "test.jsonl", text).error().message, HasSubstr("test.jsonl:2: "));
    }
}

TEST(Tasks, DamagedTextIsReadOrRefusedByName) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    constexpr std::string_view troubles = "\"\",;\t\r\n .-$#019A\xC3";
    for (int round = 0; round < 500; ++round) {
        std::string text(plain);
        for (int i = 0; i <= round % 40; ++i) text[random() % text.size()] = troubles[random() % troubles.size()];
        const auto problems = read_csv(text);
        ASSERT_TRUE(problems ? !problems->empty() : problems.error().message.contains("fine_art_test.csv")) << text;
        const std::string number = gsm8k.read_answer(text);
        EXPECT_EQ(gsm8k.read_answer(number), number) << text;
    }
}

TEST(Tasks, FindTheAnswerInAReply) {
    for (const auto& [text, answer] :
         {std::pair{" B", "B"}, {"(D).", "D"}, {"Answer: C", "C"}, {" Both", ""}, {"AB", ""}, {" a", ""}, {"", ""}}) {
        EXPECT_EQ(mmlu.read_answer(text), answer) << text;
    }
    for (const auto& [text, answer] : {std::pair{"2 + 3\n#### 1,200.50 in 7 days", "1200.5"},
                                       {"so 5, then $18.00.", "18"},
                                       {"9-4", "4"},
                                       {"it is -$4", "-4"},
                                       {"1,2", "2"},
                                       {"about .5", "0.5"},
                                       {"100000 ####", "100000"},
                                       {"none", ""}}) {
        EXPECT_EQ(gsm8k.read_answer(text), answer) << text;
    }
}

TEST(Sample, IsSeededNestedAndInProportion) {
    Problems all;
    for (int i = 0; i < 1000; ++i) all.push_back({std::to_string(std::min(i / 10, 1) + i / 700), std::to_string(i)});
    const auto counts = [&](std::size_t size) {
        const Problems sample = draw_sample(all, size, 1);
        std::vector<int> each(3);
        for (const Problem& problem : sample) ++each.at(std::stoi(problem.subject));
        return each;
    };
    EXPECT_EQ(counts(3), (std::vector{1, 1, 1}));
    EXPECT_EQ(counts(100), (std::vector{1, 69, 30}));
    EXPECT_EQ(counts(5000), (std::vector{10, 690, 300}));

    const Problems sample = draw_sample(all, 50, 1);
    EXPECT_NE(draw_sample(all, 50, 2), sample);
    EXPECT_THAT(draw_sample(all, 60, 1), testing::IsSupersetOf(sample));
    std::ranges::reverse(all);
    EXPECT_EQ(draw_sample(all, 50, 1), sample);
}

TEST(Statistics, MatchTheClosedForms) {
    EXPECT_EQ(confidence_interval(0, 10).low, 0);
    EXPECT_NEAR(confidence_interval(0, 10).high, 1 - std::pow(0.025, 0.1), 1e-9);
    EXPECT_NEAR(confidence_interval(10, 10).low, std::pow(0.025, 0.1), 1e-9);
    EXPECT_EQ(confidence_interval(10, 10).high, 1);
    EXPECT_NEAR(p_below_reference(1, 3, 0.9), 0.001 + 3 * 0.9 * 0.01, 1e-12);
    EXPECT_EQ(p_below_reference(9, 10, 1), 0);
    EXPECT_EQ(p_below_reference(10, 10, 1), 1);
    EXPECT_NEAR(p_of_drop(9, 1), 11.0 / 1024, 1e-12);
    EXPECT_EQ(p_of_drop(0, 0), 1);
}

}  // namespace
}  // namespace baton::measure
