// MMLU, with the prompt of its authors' own evaluation.

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <boost/json/value.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "measure/accuracy/task.hpp"
#include "measure/serving/workload/data_file.hpp"

namespace baton::measure {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

constexpr std::string_view letters = "ABCD";
constexpr auto columns = std::to_array<std::string_view>(
    {"question", "A|choice0|option_a", "B|choice1|option_b", "C|choice2|option_c", "D|choice3|option_d", "answer"});

Result<char> answer_letter(std::string_view cell) {
    for (std::size_t i = 0; i < letters.size(); ++i) {
        if (parse_number(cell) == i || (cell.size() == 1 && folded(cell) == folded(letters.substr(i, 1)))) {
            return letters[i];
        }
    }
    return fail(Errc::invalid_argument, "the answer is \"{}\", not A to D or 0 to 3", printable(cell));
}

/// `cells` are in the order of `columns`.
Result<> add(Problems& problems, const std::string& subject, std::span<const std::string> cells) {
    if (cells.front().empty()) return fail(Errc::invalid_argument, "the question is empty");
    BATON_LET(letter, answer_letter(cells.back()));
    std::string text = cells.front();
    for (std::size_t i = 0; i < letters.size(); ++i) text += std::format("\n{}. {}", letters[i], cells[1 + i]);
    problems.push_back({subject, text + "\nAnswer:", {' ', letter}, {letter}});
    return {};
}

Result<> add_record(Problems& problems, const json::object& record) {
    BATON_LET(subject, field_text(record, "subject"));
    BATON_LET(question, field_text(record, "question"));
    BATON_LET(answer, field_text(record, "answer"));
    const json::array* choices = record.contains("choices") ? record.at("choices").if_array() : nullptr;
    if (choices == nullptr || choices->size() != letters.size() ||
        !std::ranges::all_of(*choices, &json::value::is_string)) {
        return fail(Errc::invalid_argument, "expected \"choices\", a list of four strings");
    }
    std::vector cells{question};
    for (const json::value& choice : *choices) cells.emplace_back(choice.get_string());
    cells.push_back(answer);
    for (std::string& cell : cells) boost::trim(cell);
    return add(problems, subject, cells);
}

Result<Problems> read(const fs::path& folder, std::string_view split) {
    Problems problems;
    std::error_code absent;
    if (const fs::path lines = folder / std::format("{}.jsonl", split); fs::exists(lines, absent)) {
        BATON_TRY(read_json_records(lines, [&](const json::object& record) { return add_record(problems, record); }));
        return problems;
    }
    const std::set<fs::path> files(fs::directory_iterator(folder / split, absent), fs::directory_iterator());
    const std::string ending = std::format("_{}", split);
    for (const fs::path& file : files) {
        std::string subject = file.stem().string();
        // macOS leaves a hidden file beside each one in an archive.
        if (folded(file.extension().string()) != "csv" || subject.starts_with('.')) continue;
        if (subject.ends_with(ending)) subject.resize(subject.size() - ending.size());
        const auto add_row = [&](std::span<const std::string> cells) { return add(problems, subject, cells); };
        BATON_TRY(read_table(file, columns, add_row, HeaderRow::optional));
    }
    if (!problems.empty()) return problems;
    return fail(Errc::not_found, "{0} has neither {1}/SUBJECT_{1}.csv nor {1}.jsonl", folder.string(), split);
}

std::string heading(std::string_view subject) {
    std::string words(subject);
    std::ranges::replace(words, '_', ' ');
    return std::format("The following are multiple choice questions (with answers) about {}.\n\n", words);
}

/// The first of the letters that is a word by itself.
std::string read_answer(std::string_view text) {
    const auto in_word = [&](std::size_t at) { return at < text.size() && !folded(text.substr(at, 1)).empty(); };
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (letters.contains(text[at]) && (at == 0 || !in_word(at - 1)) && !in_word(at + 1)) return {text[at]};
    }
    return {};
}

}  // namespace

const Task mmlu{"mmlu", "cais/mmlu", "all", "dev", 2, "", read, heading, read_answer};

}  // namespace baton::measure
