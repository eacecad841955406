#include <unistd.h>

#include <memory>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "cli/choice.hpp"
#include "cli/commands.hpp"
#include "cli/model_file.hpp"
#include "cli/numbers.hpp"
#include "measure/accuracy/eval.hpp"

namespace baton::cli {
namespace {

using namespace measure;

Result<int> run(EvalOptions options) {
    const Task& task = *options.task;
    // A reference of 0.63 would let anything pass.
    if (const double reference = options.standards.reference.value_or(100); reference <= 1) {
        return fail(Errc::invalid_argument, "--reference is a percentage above 1, such as 63.5, and not {}", reference);
    }
    if (std::error_code ignored; !std::filesystem::is_directory(options.folder, ignored)) {
        const std::string repository = options.folder.empty() ? std::string(task.repository) : options.folder.string();
        BATON_LET(file,
                  fetch({std::format("--splits={0}/test,{0}/{1}", task.subset, task.example_split), "--", repository}));
        if (!file) return 1;
        options.folder = *file;
    }
    options.pacing.show_progress = isatty(STDERR_FILENO) != 0;
    return run_eval(options).transform([](bool passed) { return passed ? 0 : 1; });
}

void add_question_options(CLI::App& command, EvalOptions& options) {
    command.option_defaults()->group("Questions");
    command.add_option("--data", options.folder, "A folder, or a Hugging Face data set. Default: the task's own there");
    command.add_option("-n,--num-samples", options.exam.questions, "How many to draw. Default: all")
        ->default_str("")
        ->check(between(1, 1e9));
    command.add_option("--seed", options.exam.seed, "Decides which");
    command.add_option("--shots", options.exam.shots, "Solved examples before each question")->check(between(0, 1000));
}

void add_request_options(CLI::App& command, EvalOptions& options) {
    command.option_defaults()->group("Requests");
    command.add_option("--model", options.models, "Once, or once for each server. Default: the first that it lists")
        ->allow_extra_args(false)
        ->default_str("");
    if (const auto key = environment::openai_api_key()) options.api_keys = {*key};
    command.add_option("--api-key", options.api_keys, "Once, or once for each server. Default: OPENAI_API_KEY")
        ->allow_extra_args(false)
        ->default_str("");
    command.add_flag("--chat", options.chat, "Send each prompt as a user's message, not as a completion");
    command.add_option("--max-tokens", options.max_tokens, "Default: 2 for mmlu (32 with --chat), 256 for gsm8k")
        ->check(between(1, max_length));
    command.add_option("--max-concurrency", options.pacing.max_concurrency, "Batch mates can change an answer")
        ->check(between(1, 1e4));
    command.add_option("--extra-body", options.extra_body, "A JSON object of more fields for each request");
    command.add_option("--request-timeout", options.timeout_s, "Seconds until one fails")->check(between(1e-3, 1e6));
}

}  // namespace

void add_eval_command(CLI::App& app, Action& action) {
    CLI::App* command = app.add_subcommand("eval", "Score an OpenAI-style server's accuracy, or compare two");
    command->footer(
        "Examples:\n"
        "  baton eval mmlu -n 1000 --reference 63.5\n"
        "  baton eval gsm8k http://127.0.0.1:8001 http://127.0.0.1:8000 -n 100 --min-identical 100\n"
        "  baton eval gsm8k baseline.json http://127.0.0.1:8000 -n 100");
    const auto options = std::make_shared<EvalOptions>();
    add_choice(*command, "TASK", options->task, {{"mmlu", &mmlu}, {"gsm8k", &gsm8k}}, "The data set")
        ->required()
        ->default_str("");
    command
        ->add_option("URL", options->urls,
                     "The server; or a baseline, and then the server to compare with it. A .json file from --output "
                     "stands for its last server")
        ->expected(1, 2);
    add_question_options(*command, *options);
    add_request_options(*command, *options);
    command->option_defaults()->group("Verdict");
    command->add_option("--reference", options->standards.reference, "Fail if significantly below this percentage")
        ->check(between(0, 100));
    command
        ->add_option("--min-identical", options->standards.min_identical, "Fail if a smaller percentage is identical")
        ->check(between(0, 100));
    command->add_option("-o,--output", options->output, "Save the figures and every answer as JSON");
    command->callback([=, &action] { action = [=] { return run(*options); }; });
}

}  // namespace baton::cli
