#include "measure/accuracy/verdict.hpp"

#include <algorithm>
#include <boost/json/value.hpp>
#include <format>

#include "base/text.hpp"
#include "measure/accuracy/statistics.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

/// Whether each answer is right.
using Marks = std::vector<bool>;

double percent(std::size_t part, std::size_t whole) {
    return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

bool identical(const Sample& a, const Sample& b) {
    return a.ok() && b.ok() && a.text == b.text && a.output_tokens == b.output_tokens;
}

class Judge {
public:
    Judge(const Task& task, const Exam& exam) : task_(task), exam_(exam), total_(exam.questions.size()) {}

    Marks mark(const Sitting& sitting, json::object& saved) {
        Marks marks;
        json::array answers;
        std::size_t unread = 0;
        for (std::size_t i = 0; i < total_; ++i) {
            const Sample& reply = sitting.replies[i];
            const std::string answer = reply.ok() ? task_.read_answer(reply.text) : "";
            unread += reply.ok() && answer.empty() ? 1 : 0;
            marks.push_back(answer == exam_.questions[i].problem.expected);
            answers.push_back(json::object{
                {"text", reply.text}, {"tokens", reply.output_tokens}, {"answer", answer}, {"error", reply.error}});
        }
        const std::size_t right = std::ranges::count(marks, true);
        const auto [low, high] = confidence_interval(right, total_);
        verdict.text += std::format("\n{} ({})\n", sitting.source, printable(sitting.model));
        line("Score", std::format("{:.2f}% ({} of {}), 95% interval {:.2f} to {:.2f}", percent(right, total_), right,
                                  total_, 100 * low, 100 * high));
        if (unread > 0) line("No answer in the text", std::format("{}", unread));
        saved = {{"url", sitting.source},
                 {"model", sitting.model},
                 {"right", right},
                 {"score", percent(right, total_)},
                 {"interval", json::array{100 * low, 100 * high}}};
        if (sitting.remote_prefills) {
            line("Prompts handed off", std::format("{}", *sitting.remote_prefills));
            saved["remote_prefills"] = *sitting.remote_prefills;
        }
        note_failures(sitting);
        saved["answers"] = std::move(answers);
        return marks;
    }

    json::object compare(std::span<const Sitting> sittings, std::span<const Marks> marks, double min_identical) {
        std::size_t same = 0;
        std::size_t lost = 0;
        std::size_t gained = 0;
        for (std::size_t i = 0; i < total_; ++i) {
            same += identical(sittings[0].replies[i], sittings[1].replies[i]) ? 1 : 0;
            lost += marks[0][i] && !marks[1][i] ? 1 : 0;
            gained += marks[1][i] && !marks[0][i] ? 1 : 0;
        }
        const double p = p_of_drop(lost, gained);
        verdict.text += "\nThe second against the first\n";
        line("Identical answers", std::format("{:.2f}% ({} of {})", percent(same, total_), same, total_));
        line("Right answers", std::format("{} lost, {} gained, p = {:.3g}", lost, gained, p));
        if (p <= significance) verdict.faults.emplace_back("the second server scores significantly below the first");
        if (percent(same, total_) < min_identical) {
            verdict.faults.push_back(std::format("fewer than {}% of the answers are identical", min_identical));
        }
        return {{"identical", same}, {"lost", lost}, {"gained", gained}, {"p", p}};
    }

    json::object test_against(double reference, const Marks& marks) {
        const auto p_of = [&](std::size_t right) { return p_below_reference(right, total_, reference / 100); };
        const double p = p_of(std::ranges::count(marks, true));
        std::size_t needed = 0;
        while (p_of(needed) <= significance) ++needed;
        verdict.text += std::format("\nAgainst the reference of {}%\n", reference);
        line("Lowest that passes", std::format("{:.2f}% ({} of {})", percent(needed, total_), needed, total_));
        line("One-sided test", std::format("p = {:.3g}", p));
        if (p <= significance) verdict.faults.emplace_back("the score is significantly below the reference");
        return {{"score", reference}, {"right_to_pass", needed}, {"p", p}};
    }

    Verdict verdict;

private:
    void line(std::string_view label, std::string_view value) {
        verdict.text += std::format("  {:<24}{}\n", label, value);
    }

    void note_failures(const Sitting& sitting) {
        const auto first = std::ranges::find_if_not(sitting.replies, &Sample::ok);
        if (first == sitting.replies.end()) return;
        verdict.faults.push_back(std::format("{} of the requests to {} failed and count as wrong, the first with {}",
                                             total_ - std::ranges::count_if(sitting.replies, &Sample::ok),
                                             sitting.source, printable(first->error)));
    }

    const Task& task_;
    const Exam& exam_;
    std::size_t total_;
};

}  // namespace

Verdict judge(const Task& task, const Exam& exam, std::span<const Sitting> sittings, const Standards& standards,
              json::object& saved) {
    Judge judge(task, exam);
    std::vector<Marks> marks;
    json::array servers;
    for (const Sitting& sitting : sittings) {
        marks.push_back(judge.mark(sitting, servers.emplace_back(json::object()).get_object()));
    }
    if (sittings.size() == 2) saved["comparison"] = judge.compare(sittings, marks, standards.min_identical.value_or(0));
    if (standards.reference) saved["reference"] = judge.test_against(*standards.reference, marks.back());
    saved["passed"] = judge.verdict.faults.empty();
    saved["servers"] = std::move(servers);
    return std::move(judge.verdict);
}

}  // namespace baton::measure
