#include "measure/serving/load/sweep.hpp"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>
#include <cstdio>

#include "base/error.hpp"
#include "base/random.hpp"
#include "measure/serving/results/saved_run.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

void say(const std::string& line) {
    std::puts(line.c_str());
    std::fflush(stdout);
}

void say_row(const Run& run) {
    const std::vector<Section> summary = summarize(run, {});
    std::string row = std::format("{:>9.4g}", run.rate);
    for (const char* key : {"good_request_percent", "request_goodput", "output_throughput", "median_ttft_ms",
                            "p99_ttft_ms", "p99_itl_ms", "max_itl_ms", "failed"}) {
        const auto figure = find_figure(summary, key);
        row += figure ? std::format("{:>12.{}f}", figure->value, figure->decimals) : std::format("{:>12}", "-");
    }
    say(row);
    const auto failure = std::ranges::find_if_not(run.samples, &Sample::ok);
    if (failure != run.samples.end()) say("          first failure: " + failure->error);
}

/// Prompt tokens a second, over some of the workload's prompts sent one at a time.
Result<double> prefill_speed(const Bench& bench) {
    constexpr std::size_t probes = 8;
    Workload prompts;
    for (const Session& session : bench.workload.sessions)
        prompts.sessions.push_back({.turns = {session.turns.front()}});
    std::ranges::sort(prompts.sessions, {}, [](const Session& session) { return session.turns[0].input_tokens(); });
    const std::size_t count = std::min(probes, prompts.sessions.size());
    double tokens = 0;
    double time_s = 0;
    for (std::size_t i = 0; i < count; ++i) {
        Workload one{{prompts.sessions[((2 * i) + 1) * prompts.sessions.size() / (2 * count)]}};
        one.sessions[0].turns[0].output_tokens = 1;
        const Sample sample = drive(bench.target, one.at(unlimited_rate, random_u64()), {}).samples.front();
        if (!sample.ok()) return fail(Errc::unavailable, "{}", sample.error);
        tokens += sample.input_tokens;
        time_s += sample.ttft_s();
    }
    return tokens / time_s;
}

/// Output tokens a second, with as many streams at once as keep to the limits and still add speed.
Result<double> decode_speed(const Bench& bench) {
    constexpr std::uint32_t most_streams = 256;
    const Limits limits = bench.limits.on_decoding();
    double best = 0;
    for (std::uint32_t streams = 1; streams <= most_streams; streams *= 2) {
        BATON_LET(probe, make_workload({.count = streams, .seed = random_u64(), .random = {4, 64}}));
        Run run = drive(bench.target, probe.at(unlimited_rate, 0), {});
        run.limits = limits;
        double tokens = 0;
        double first_s = run.duration_s;
        for (const Sample& sample : run.samples) {
            tokens += std::max(sample.output_tokens, 1U) - 1;
            first_s = std::min(first_s, sample.start_s + sample.ttft_s());
        }
        const double speed = run.good_share() < 1 ? 0 : tokens / (run.duration_s - first_s);
        const bool worth_more = speed > 1.1 * best;
        best = std::max(best, speed);
        if (!worth_more) break;
    }
    if (best == 0) return fail(Errc::unavailable, "even one stream failed, missed the limits or ended at once");
    return best;
}

/// Each phase needs workers in proportion to the time that it takes for the tokens of `run`.
Result<> suggest_ratio(const Bench& bench, const Run& run, std::uint32_t decode_workers, json::object& saved) {
    BATON_LET(prefill, prefill_speed(bench));
    BATON_LET(all_decode, decode_speed(bench));
    const double decode = all_decode / decode_workers;
    double computed = 0;
    double generated = 0;
    for (const Sample& sample : run.samples) {
        if (!sample.ok()) continue;
        computed += std::max(0.0, static_cast<double>(sample.input_tokens) - sample.cached_tokens.value_or(0));
        generated += sample.output_tokens;
    }
    if (computed == 0 || generated == 0)
        return fail(Errc::unavailable, "the requests had no work for one of the phases");
    const double ratio = (computed / prefill) / (generated / decode);
    say(std::format("One worker reads {:.0f} prompt tokens/s, or writes {:.0f} tokens/s.", prefill, decode));
    say(std::format("Suggested prefill to decode workers: {:.2g} : {:.2g}", std::max(ratio, 1.0),
                    std::max(1 / ratio, 1.0)));
    saved["prefill_tokens_per_second"] = prefill;
    saved["decode_tokens_per_second"] = decode;
    saved["prefill_to_decode_ratio"] = ratio;
    return {};
}

std::string conclusion(const Verdicts& tried, double good_percent) {
    const auto best = highest_passing(tried);
    if (!best) return std::format("At no rate tried did {:g}% of requests meet the limits.", good_percent);
    return std::format("Highest rate at which {:g}% of requests met the limits: {:.4g} req/s{}", good_percent, *best,
                       *best == tried.rbegin()->first ? " (no higher one was tried)" : "");
}

}  // namespace

std::optional<double> highest_passing(const Verdicts& tried) {
    std::optional<double> best;
    for (const auto& [rate, passed] : tried) {
        if (passed) best = rate;
    }
    return best;
}

std::optional<double> next_rate(const Verdicts& tried, double precision_percent) {
    const auto best = highest_passing(tried);
    if (!best) return tried.begin()->first / 2;
    const auto above = tried.upper_bound(*best);
    if (above == tried.end()) return *best * 2;
    if (above->first <= *best * (1 + (precision_percent / 100))) return std::nullopt;
    return std::sqrt(*best * above->first);
}

Result<> run_sweep(const BenchOptions& options, const SweepOptions& sweep) {
    if (options.goodput.empty())
        return fail(Errc::invalid_argument, "a sweep needs limits, such as --goodput ttft:1000");
    BATON_LET(bench, Bench::prepare(options));
    const auto path = bench.result_path("sweep");
    json::object saved{{"highest_rate", nullptr}, {"runs", json::array()}};
    say(std::format("{:>9}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}", "req/s", "in limits %", "goodput",
                    "tokens/s", "TTFT p50 ms", "TTFT p99 ms", "ITL p99 ms", "ITL max ms", "failed"));

    Verdicts tried;
    Run run;
    const bool searching = sweep.rates.empty();
    std::optional<double> rate = !searching ? sweep.rates.front() : std::isfinite(options.rate) ? options.rate : 1;
    for (std::size_t round = 1; rate; ++round) {
        run = bench.run(*rate, round);
        say_row(run);
        // In whole requests, so that 9 of 10 is 90% whatever the rounding.
        const auto requests = static_cast<double>(run.samples.size());
        tried[*rate] = 100 * std::round(run.good_share() * requests) >= sweep.good_percent * requests;
        const auto best = highest_passing(tried);
        saved["highest_rate"] = best ? json::value(*best) : json::value();
        saved["runs"].get_array().push_back(bench.describe(run));
        BATON_TRY(write_file(path, json::serialize(saved)));
        if (searching && std::ranges::none_of(run.samples, &Sample::ok)) {
            return fail(Errc::unavailable, "every request failed at {:g} req/s", *rate);
        }
        rate.reset();
        if (searching && round < sweep.max_runs) rate = next_rate(tried, sweep.precision_percent);
        if (round < sweep.rates.size()) rate = sweep.rates[round];
    }
    say(conclusion(tried, sweep.good_percent));
    if (sweep.suggest_ratio) {
        const Result<> suggested = suggest_ratio(bench, run, sweep.decode_workers, saved);
        if (!suggested) say("No ratio of workers to suggest: " + suggested.error().message);
        BATON_TRY(write_file(path, json::serialize(saved)));
    }
    std::fprintf(stderr, "Saved %s\n", path.c_str());
    return {};
}

}  // namespace baton::measure
