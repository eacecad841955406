#include "measure/accuracy/eval.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstdio>
#include <variant>

#include "base/error.hpp"
#include "measure/accuracy/saved_answers.hpp"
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

std::uint32_t max_tokens(const EvalOptions& options) {
    return options.max_tokens.value_or(std::max(options.task->max_tokens, options.chat ? chat_tokens : 0));
}

Result<Sitting> sit(const Target& target, const Exam& exam, const EvalOptions& options) {
    std::vector<Session> sessions;
    sessions.reserve(exam.questions.size());
    for (const ExamQuestion& question : exam.questions) {
        sessions.push_back({.turns = {{.text = question.prompt, .output_tokens = max_tokens(options)}}});
    }
    Sitting sitting{target.url.to_string(), target.model, drive(target, sessions, options.pacing).samples};
    for (const Sample& reply : sitting.replies) {
        if (!reply.hand_off) continue;
        sitting.remote_prefills = sitting.remote_prefills.value_or(0) + (reply.hand_off->remote_prefill ? 1 : 0);
    }
    if (std::ranges::any_of(sitting.replies, &Sample::ok)) return sitting;
    return fail(Errc::unavailable, "every request to {} failed, the first with {}", sitting.source,
                sitting.replies.front().error);
}

json::object describe(const Exam& exam, const EvalOptions& options) {
    json::array questions;
    for (const auto& [problem, prompt] : exam.questions) {
        questions.push_back({{"subject", problem.subject}, {"text", problem.text}, {"expected", problem.expected}});
    }
    return {{"task", options.task->name}, {"shots", options.exam.shots},       {"seed", options.exam.seed},
            {"chat", options.chat},       {"max_tokens", max_tokens(options)}, {"questions", std::move(questions)}};
}

/// A server that is yet to be asked, or the answers that one gave earlier.
using Candidate = std::variant<Target, Sitting>;

Result<Candidate> find_candidate(const EvalOptions& options, std::size_t server, const json::object& asked) {
    const std::string& source = options.urls[server];
    if (source.ends_with(".json")) return read_sitting(source, asked);
    const auto target = target_of(options, server);
    if (!target) return fail(target.error().code, "{}: {}", source, target.error().message);
    return *target;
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
    json::object saved = describe(exam, options);
    // Both are found first, so that a mistake in the second does not wait for all of the first's answers.
    std::vector<Candidate> candidates;
    for (std::size_t i = 0; i < options.urls.size(); ++i) {
        BATON_LET(candidate, find_candidate(options, i, saved));
        candidates.push_back(std::move(candidate));
    }
    std::vector<Sitting> sittings;
    for (const Candidate& candidate : candidates) {
        const auto* target = std::get_if<Target>(&candidate);
        BATON_LET(sitting, target != nullptr ? sit(*target, exam, options) : std::get<Sitting>(candidate));
        sittings.push_back(std::move(sitting));
    }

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
