#include "measure/accuracy/exam.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "measure/serving/workload/prompt.hpp"

namespace baton::measure {
namespace {

struct Ticket {
    const Problem* problem;
    std::uint64_t lot;
    double turn = 0;  ///< The share of its subject that is drawn before it.
};

Result<std::string> preamble(const Task& task, const std::string& subject, const Problems& examples,
                             std::uint32_t shots) {
    std::string text = task.heading(subject);
    std::uint32_t taken = 0;
    for (const Problem& example : examples) {
        if (example.subject != subject || taken == shots) continue;
        text += example.text + example.solution + "\n\n";
        ++taken;
    }
    if (taken == shots) return text;
    return fail(Errc::invalid_argument, "--shots is {}, and the {} split has {} examples of {}", shots,
                task.example_split, taken, subject.empty() ? std::string(task.name) : printable(subject));
}

}  // namespace

Problems draw_sample(const Problems& problems, std::size_t count, std::uint64_t seed) {
    std::map<std::string_view, std::vector<Ticket>> subjects;
    for (const Problem& problem : problems) {
        const auto add_byte = [](std::uint64_t lot, unsigned char byte) { return mix(lot, byte); };
        subjects[problem.subject].push_back({&problem, std::ranges::fold_left(problem.text, seed, add_byte)});
    }
    std::vector<Ticket> tickets;
    for (auto& [subject, own] : subjects) {
        std::ranges::stable_sort(own, {}, &Ticket::lot);
        for (std::size_t i = 0; i < own.size(); ++i) {
            tickets.push_back({own[i].problem, own[i].lot, static_cast<double>(i) / static_cast<double>(own.size())});
        }
    }
    std::ranges::stable_sort(tickets, {}, [](const Ticket& ticket) { return std::pair(ticket.turn, ticket.lot); });
    Problems sample;
    for (const Ticket& ticket : tickets | std::views::take(std::min(count, tickets.size()))) {
        sample.push_back(*ticket.problem);
    }
    std::ranges::stable_sort(sample, {}, &Problem::subject);
    return sample;
}

Result<Exam> set_exam(const Task& task, const std::filesystem::path& folder, const ExamOptions& options) {
    BATON_LET(problems, task.read(folder, "test"));
    BATON_LET(examples, options.shots > 0 ? task.read(folder, task.example_split) : Problems());
    Exam exam{.drawn_from = problems.size()};
    std::string front;
    for (const Problem& problem : draw_sample(problems, options.questions, options.seed)) {
        if (exam.questions.empty() || exam.questions.back().problem.subject != problem.subject) {
            BATON_LET(text, preamble(task, problem.subject, examples, options.shots));
            front = std::move(text);
            ++exam.subjects;
        }
        exam.questions.push_back({problem, front + problem.text});
    }
    return exam;
}

}  // namespace baton::measure
