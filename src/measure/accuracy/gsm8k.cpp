// GSM8K, whose worked solutions end in "#### NUMBER".

#include <boost/algorithm/string/trim.hpp>
#include <boost/json/object.hpp>

#include "base/error.hpp"
#include "measure/accuracy/task.hpp"
#include "measure/serving/workload/data_file.hpp"

namespace baton::measure {
namespace {

constexpr std::string_view mark = "####";

/// Each in one spelling, so that "$1,200.50" gives "1200.5". A minus straight after a digit is a subtraction.
std::vector<std::string> numbers_in(std::string_view text) {
    const auto digit = [&](std::size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
    std::vector<std::string> numbers;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (!digit(at)) continue;
        std::string_view before = text.substr(0, at);
        if (before.ends_with('$')) before.remove_suffix(1);
        std::string number = before.ends_with('-') && (before.size() == 1 || !digit(before.size() - 2)) ? "-" : "";
        if (before.ends_with('.') && (before.size() == 1 || before.ends_with(" ."))) number += '.';
        for (; at < text.size(); ++at) {
            if (digit(at) || (text[at] == '.' && digit(at + 1) && !number.contains('.'))) {
                number += text[at];
            } else if (text[at] != ',' || !digit(at + 1) || !digit(at + 2) || !digit(at + 3)) {
                break;
            }
        }
        if (const auto value = parse_number(number)) numbers.push_back(std::format("{:.15g}", *value + 0.0));
    }
    return numbers;
}

/// The number after the mark, or else the last one.
std::string read_answer(std::string_view text) {
    if (const std::size_t at = text.find(mark); at != std::string_view::npos) {
        if (const auto marked = numbers_in(text.substr(at)); !marked.empty()) return marked.front();
    }
    const auto numbers = numbers_in(text);
    return numbers.empty() ? "" : numbers.back();
}

Result<Problems> read(const std::filesystem::path& folder, std::string_view split) {
    Problems problems;
    const auto add = [&](const boost::json::object& record) -> Result<> {
        BATON_LET(question, field_text(record, "question"));
        BATON_LET(solution, field_text(record, "answer"));
        boost::trim(question);
        boost::trim(solution);
        if (question.empty()) return fail(Errc::invalid_argument, "the question is empty");
        const auto results = numbers_in(solution.substr(std::min(solution.find(mark), solution.size())));
        if (results.size() != 1) return fail(Errc::invalid_argument, "the answer does not end in #### and one number");
        problems.push_back({"", std::format("Question: {}\nAnswer:", question), " " + solution, results.front()});
        return {};
    };
    BATON_TRY(read_json_records(folder / std::format("{}.jsonl", split), add));
    return problems;
}

std::string heading(std::string_view /*subject*/) { return {}; }

}  // namespace

const Task gsm8k{"gsm8k", "openai/gsm8k", "main", "train", 256, "Question:", read, heading, read_answer};

}  // namespace baton::measure
