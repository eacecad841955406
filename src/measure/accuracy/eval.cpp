#include "measure/accuracy/eval.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstdio>

#include "base/error.hpp"
#include "measure/serving/load/bench.hpp"
#include "measure/serving/results/saved_run.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

/// Chat models put a few words before their answer.
constexpr std::uint32_t chat_tokens = 32;

std::string for_server(const std::vector<std::string>& values, std::size_t server) {
    return values.empty() ? "" : values[std::min(server, values.size() - 1)];
}

Result<Target> target_of(const EvalOptions& options, std::size_t server) {
    BATON_LET(target, find_target({.backend = options.chat ? "openai-chat" : "openai",
                                   .base_url = options.urls[server],
                                   .api_key = for_server(options.api_keys, server),
                                   .model = for_server(options.models, server),
                                   .timeout_s = options.timeout_s,
                                   .extra_body = options.extra_body}));
    if (!options.task->stop.empty()) {
        json::value fields = json::parse(target.common_fields);
        fields.get_object().emplace("stop", json::array{options.task->stop});
        target.common_fields = json::serialize(fields);
    }
    return target;
}

Result<Sitting> sit(const Target& target, const Exam& exam, const EvalOptions& options) {
    const std::uint32_t max_tokens =
        options.max_tokens.value_or(std::max(options.task->max_tokens, options.chat ? chat_tokens : 0));
    std::vector<Session> sessions;
    sessions.reserve(exam.questions.size());
    for (const ExamQuestion& question : exam.questions) {
        sessions.push_back({.turns = {{.text = question.prompt, .output_tokens = max_tokens}}});
    }
    Sitting sitting{target.url.to_string(), target.model, drive(target, sessions, options.pacing).samples};
    if (std::ranges::any_of(sitting.replies, &Sample::ok)) return sitting;
    return fail(Errc::unavailable, "every request to {} failed, the first with {}", sitting.url,
                sitting.replies.front().error);
}

json::object describe(const Exam& exam, const EvalOptions& options) {
    json::array questions;
    for (const auto& [problem, prompt] : exam.questions) {
        questions.push_back({{"subject", problem.subject}, {"text", problem.text}, {"expected", problem.expected}});
    }
    return {{"task", options.task->name},
            {"shots", options.exam.shots},
            {"seed", options.exam.seed},
            {"questions", std::move(questions)}};
}

}  // namespace

Result<bool> run_eval(const EvalOptions& options) {
    if (options.standards.min_identical && options.urls.size() < 2) {
        return fail(Errc::invalid_argument, "--min-identical needs two servers");
    }
    if (std::max(options.models.size(), options.api_keys.size()) > options.urls.size()) {
        return fail(Errc::invalid_argument, "--model or --api-key is given more often than there are servers");
    }
    BATON_LET(exam, set_exam(*options.task, options.folder, options.exam));
    // Both are found first, so that a mistake in the second does not wait for all of the first's answers.
    std::vector<Target> targets;
    for (std::size_t i = 0; i < options.urls.size(); ++i) {
        const auto target = target_of(options, i);
        if (!target) return fail(target.error().code, "{}: {}", options.urls[i], target.error().message);
        targets.push_back(*target);
    }
    std::vector<Sitting> sittings;
    for (const Target& target : targets) {
        BATON_LET(sitting, sit(target, exam, options));
        sittings.push_back(std::move(sitting));
    }

    json::object saved = describe(exam, options);
    const Verdict verdict = judge(*options.task, exam, sittings, options.standards, saved);
    std::string report = std::format("{}, {}-shot: {} of {} questions{}, seed {}\n{}", options.task->name,
                                     options.exam.shots, exam.questions.size(), exam.drawn_from,
                                     exam.subjects > 1 ? std::format(" in {} subjects", exam.subjects) : "",
                                     options.exam.seed, verdict.text);
    for (const std::string& fault : verdict.faults) report += std::format("\nFAILED: {}\n", fault);
    std::fputs(report.c_str(), stdout);
    if (!options.output.empty()) BATON_TRY(write_file(options.output, json::serialize(saved)));
    return verdict.faults.empty();
}

}  // namespace baton::measure
