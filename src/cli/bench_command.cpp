#include <unistd.h>

#include <cstdio>
#include <map>
#include <memory>

#include "base/environment.hpp"
#include "cli/commands.hpp"
#include "cli/numbers.hpp"
#include "measure/serving/load/bench.hpp"
#include "measure/serving/load/sweep.hpp"
#include "measure/serving/results/compare.hpp"
#include "measure/serving/results/report.hpp"

namespace baton::cli {
namespace {

using namespace measure;

struct Settings {
    BenchOptions bench;
    SweepOptions sweep;
    CompareOptions compare;
    ReportOptions report;
    bool no_test_input = false;
    bool no_progress = false;
    std::vector<const CLI::Option*> unneeded;
};

const std::map<std::string, Dataset> datasets{{"random", Dataset::random},     {"mixed", Dataset::mixed},
                                              {"sharegpt", Dataset::sharegpt}, {"multi-turn", Dataset::multi_turn},
                                              {"mooncake", Dataset::mooncake}, {"azure", Dataset::azure}};

const CLI::Validator length = between(1, max_length / 2.0);
const CLI::Validator positive = between(1e-6, 1e9);
const CLI::Validator positive_or_inf = between(1e-6, unlimited_rate);

void add_server_options(CLI::App& app, BenchOptions& options) {
    app.option_defaults()->group("Server");
    app.add_option("--backend", options.backend, "openai-chat for chat completions; the others all mean completions")
        ->check(CLI::IsMember({"openai", "openai-chat", "vllm", "sglang", "llama.cpp", "baton"}));
    app.add_option("--base-url", options.base_url, "In place of --host and --port");
    app.add_option("--host", options.host, "The server's address");
    app.add_option("--port", options.port, "The server's port");
    app.add_option("--endpoint", options.endpoint, "The path, if not the backend's usual one");
    options.api_key = environment::openai_api_key().value_or("");
    app.add_option("--api-key", options.api_key, "Sent as a bearer token. Default: OPENAI_API_KEY")->default_str("");
    app.add_option("--model", options.model, "By default, the first that the server lists");
    app.add_option("--served-model-name", options.served_model_name, "The name to send, if not --model");
    app.add_option("--request-timeout", options.timeout_s, "Seconds until a request fails")->check(positive_or_inf);

    app.option_defaults()->group("Sampling");
    app.add_flag("--ignore-eos,!--no-ignore-eos", options.ignore_eos,
                 "Make answers as long as asked. The default for mixed and traces");
    app.add_option("--temperature", options.temperature, "0 is greedy")->check(between(0, 1e9));
    app.add_option("--top-p", options.top_p, "Sent if given")->check(between(0, 1));
    app.add_option("--top-k", options.top_k, "Sent if given");
    app.add_option("--min-p", options.min_p, "Sent if given")->check(between(0, 1));
    app.add_option("--extra-body", options.extra_body, "A JSON object of more fields for each request");
}

void add_lengths(CLI::App& app, const std::string& kind, Lengths& lengths, const std::string& of_what) {
    app.add_option("--" + kind + "-input-len", lengths.input, "Prompt tokens of " + of_what)->check(length);
    app.add_option("--" + kind + "-output-len", lengths.output, "Answer tokens of " + of_what)->check(length);
}

void add_workload_options(CLI::App& app, BenchOptions& options) {
    WorkloadOptions& load = options.workload;
    app.option_defaults()->group("Workload");
    app.add_option("--dataset-name", options.dataset_name, "The kind of workload")->check(CLI::IsMember(datasets));
    app.add_option("--dataset-path", load.path, "The file of chats, or the trace");
    app.add_option("--num-prompts", load.count, "Requests, or conversations in multi-turn")->check(between(1, 1e7));
    app.add_option("--seed", load.seed, "Decides the prompts, their lengths and their arrivals");
    app.add_option("--prompt-salt", options.salt, "Changes the prompts only, to get past a prefix cache");
    app.add_option("--vocab-size", options.vocabulary_size, "Token ids are drawn from 5% to 90% of this")
        ->check(between(2, 1e9));
    app.add_option("--token-range", options.token_range, "The first and last id to draw from instead")
        ->expected(2)
        ->check(between(0, 1e9));
    add_lengths(app, "random", load.random, "a random request");
    app.add_option("--random-prefix-len", load.prefix_tokens, "More tokens, which begin every made-up prompt")
        ->check(between(0, max_length / 2.0));
    app.add_option("--random-range-ratio", load.range_ratio, "Made-up lengths vary by this share either way")
        ->check(between(0, 0.999999));
    app.add_option("--document-share", load.document_share, "The share of documents in mixed")->check(between(0, 1));
    add_lengths(app, "chat", load.chat, "a chat in mixed");
    add_lengths(app, "document", load.document, "a document in mixed");
    app.add_option("--sharegpt-output-len", load.sharegpt_output, "In place of the recorded answer's")->check(length);
    app.add_option("--turns", load.turns, "The most turns of a conversation")->check(between(1, 1000));
    add_lengths(app, "turn", load.turn, "a turn in multi-turn");
    app.add_option("--think-time", options.pacing.think_time_s, "Seconds between turns")->check(between(0, 1e6));
    app.add_option("--trace-speed", load.trace_speed, "Replays a trace this many times as fast")->check(positive);
    app.add_option("--trace-input-scale", load.input_scale, "Multiplies a trace's prompt lengths")->check(positive);
    app.add_option("--trace-output-scale", load.output_scale, "Multiplies a trace's answer lengths")->check(positive);
    app.add_option("--trace-block-len", load.block_tokens, "Tokens for each of Mooncake's hash ids")->check(length);
}

void add_traffic_options(CLI::App& app, Settings& settings) {
    BenchOptions& options = settings.bench;
    app.option_defaults()->group("Traffic");
    app.add_option("--request-rate", options.rate, "Arrivals a second. inf is all at once, or a trace's own times")
        ->check(positive_or_inf);
    app.add_option("--burstiness", options.workload.burstiness, "1 is Poisson, less is burstier, inf is even")
        ->check(positive_or_inf);
    app.add_option("--max-concurrency", options.pacing.max_concurrency, "The most at once. 0 is no limit");
    app.add_option("--num-warmups", options.warm_ups, "Requests to send first, which are not measured");
    app.add_flag("--no-test-input", settings.no_test_input, "The same as --num-warmups 0");
}

void add_goodput_option(CLI::App& app, std::vector<std::string>& pairs) {
    app.add_option("--goodput", pairs, "Limits as NAME:MS, of ttft, ttft_per_token, tpot, e2el and gap")->take_all();
}

void add_result_options(CLI::App& app, Settings& settings) {
    BenchOptions& options = settings.bench;
    app.option_defaults()->group("Results");
    app.add_option("--percentile-metrics", options.summary.metrics, "The latencies to report")
        ->delimiter(',')
        ->take_all()
        ->check(CLI::IsMember({"ttft", "tpot", "itl", "e2el", "gap"}));
    app.add_option("--metric-percentiles", options.summary.percentiles, "Such as 50,90,99.9")
        ->delimiter(',')
        ->take_all()
        ->check(between(0, 100));
    add_goodput_option(app, options.goodput);
    app.add_flag("--save-result", options.save, "Save the run as JSON");
    app.add_flag("--save-detailed", options.save_texts, "Save the answers' text too");
    app.add_option("--result-dir", options.result_folder, "The folder to save in");
    app.add_option("--result-filename", options.result_name, "The file to save as");
    app.add_option("--label", options.label, "The run's name in a report");
    app.add_option("--metadata", options.metadata, "KEY=VALUE pairs to save")->take_all();
    app.add_flag("--disable-tqdm", settings.no_progress, "No progress bar");
}

void add_run_options(CLI::App& app, Settings& settings) {
    // As in the Python scripts whose command lines this takes.
    app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    add_server_options(app, settings.bench);
    add_workload_options(app, settings.bench);
    add_traffic_options(app, settings);
    add_result_options(app, settings);
    app.option_defaults()->group("");
    for (const char* name : {"--tokenizer", "--tokenizer-mode", "--download-path", "--download-timeout"}) {
        settings.unneeded.push_back(app.add_option(name));
    }
    for (const char* name : {"--trust-remote-code", "--random-ids", "--tokenize-on-client"}) {
        settings.unneeded.push_back(app.add_flag(name));
    }
    app.option_defaults()->group("Options");
}

void add_sweep_options(CLI::App& app, SweepOptions& sweep) {
    app.option_defaults()->group("Sweep");
    app.add_option("--rates", sweep.rates, "Rates to run, in place of a search from --request-rate")
        ->delimiter(',')
        ->take_all()
        ->check(positive);
    app.add_option("--good-percent", sweep.good_percent, "How many must meet the limits")->check(between(1, 100));
    app.add_option("--precision", sweep.precision_percent, "The search stops within this percentage")->check(positive);
    app.add_option("--max-runs", sweep.max_runs, "Or after this many runs")->check(between(1, 100));
    app.add_flag("--ratio,!--no-ratio", sweep.suggest_ratio, "Measure both phases and suggest a ratio of workers");
    app.add_option("--decode-workers", sweep.decode_workers, "How many the server has, for that")->check(positive);
}

const BenchOptions& settle(Settings& settings) {
    std::string given;
    for (const CLI::Option* option : settings.unneeded) given += option->count() > 0 ? " " + option->get_name() : "";
    if (!given.empty())
        std::fprintf(stderr, "note: no tokenizer or download is needed, so ignoring%s\n", given.c_str());
    BenchOptions& options = settings.bench;
    options.workload.dataset = datasets.at(options.dataset_name);
    options.pacing.show_progress = !settings.no_progress && isatty(STDERR_FILENO) != 0;
    if (settings.no_test_input) options.warm_ups = 0;
    return options;
}

Result<int> print_comparison(const CompareOptions& options) {
    return compare(options).transform([](const Comparison& comparison) {
        std::fputs(comparison.table.c_str(), stdout);
        return comparison.regressions > 0 ? 1 : 0;
    });
}

}  // namespace

void add_bench_command(CLI::App& app, Action& action) {
    const auto settings = std::make_shared<Settings>();
    CLI::App* bench =
        app.add_subcommand("bench", "Measure an OpenAI-style server under load")->require_subcommand(0, 1);
    bench->footer(
        "Examples:\n"
        "  baton bench --random-input-len 512 --random-output-len 64 --ignore-eos --num-prompts 100 --request-rate 2\n"
        "  baton bench --base-url http://127.0.0.1:8080 --dataset-name mixed --result-filename run.json");

    CLI::App* sweep = bench->add_subcommand("sweep", "Find the highest rate at which requests meet the limits");
    sweep->footer(
        "Examples:\n"
        "  baton bench sweep --dataset-name mixed --goodput gap:250 ttft:1000 --result-filename sweep.json\n"
        "  baton bench sweep --rates 0.5,1,2,4 --goodput tpot:100");
    add_sweep_options(*sweep, settings->sweep);
    add_run_options(*sweep, *settings);

    CLI::App* compare = bench->add_subcommand("compare", "Compare two saved runs, and fail on a regression");
    compare->footer(
        "Examples:\n"
        "  baton bench compare before.json after.json --tolerance 5%\n"
        "  baton bench compare before.json after.json --metrics p99_itl_ms,output_throughput");
    compare->add_option("baseline", settings->compare.baseline, "The run before")->required();
    compare->add_option("candidate", settings->compare.candidate, "The run after")->required();
    compare->add_option("--tolerance", settings->compare.tolerance, "How much worse a figure may be");
    compare->add_option("--metrics", settings->compare.keys, "Only these keys, such as p99_itl_ms")->delimiter(',');

    CLI::App* report = bench->add_subcommand("report", "Draw saved runs and sweeps on one HTML page");
    report->footer("Examples:\n  baton bench report baton.json other.json -o report.html");
    report->add_option("results", settings->report.results, "Saved runs or sweeps")->required();
    report->add_option("-o,--output", settings->report.output, "The page to write");
    report->add_option("--title", settings->report.title, "Its heading");
    add_goodput_option(*report, settings->report.goodput);

    add_run_options(*bench, *settings);
    bench->callback([=, &action] {
        action = [=]() -> Result<int> {
            const auto success = [] { return 0; };
            if (compare->parsed()) return print_comparison(settings->compare);
            if (report->parsed()) return write_report(settings->report).transform(success);
            if (sweep->parsed()) return run_sweep(settle(*settings), settings->sweep).transform(success);
            return run_bench(settle(*settings)).transform(success);
        };
    });
}

}  // namespace baton::cli
