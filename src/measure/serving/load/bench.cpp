#include "measure/serving/load/bench.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>
#include <cstdio>
#include <ctime>

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "measure/serving/results/saved_run.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

constexpr std::uint32_t warm_up_output_tokens = 16;

Result<http::Url> server_url(const BenchOptions& options) {
    if (options.base_url.empty()) {
        return http::parse_url(host_and_port(boost::trim_copy_if(options.host, boost::is_any_of("[]")), options.port));
    }
    BATON_LET(url, http::parse_url(options.base_url));
    // OpenAI's clients have it in the base, and the benchmark scripts in the endpoint.
    if (url.path.ends_with("/v1") && (options.endpoint.empty() || options.endpoint.starts_with("/v1/"))) {
        url.path.resize(url.path.size() - 3);
    }
    return url;
}

Result<std::string> common_fields(const BenchOptions& options) {
    boost::system::error_code malformed;
    json::value extra = json::parse(options.extra_body, malformed);
    if (!extra.is_object()) return fail(Errc::invalid_argument, "--extra-body is not a JSON object");
    json::object& fields = extra.get_object();
    fields.emplace("temperature", options.temperature);
    if (options.top_p) fields.emplace("top_p", *options.top_p);
    if (options.top_k) fields.emplace("top_k", *options.top_k);
    if (options.min_p) fields.emplace("min_p", *options.min_p);
    const Dataset dataset = options.workload.dataset;
    if (options.ignore_eos.value_or(dataset == Dataset::mixed || dataset == Dataset::mooncake ||
                                    dataset == Dataset::azure)) {
        fields.emplace("ignore_eos", true);
    }
    return json::serialize(fields);
}

Result<Target> make_target(const BenchOptions& options) {
    BATON_LET(url, server_url(options));
    BATON_LET(fields, common_fields(options));
    const bool wants_chat = options.backend == "openai-chat" || options.workload.dataset == Dataset::multi_turn;
    Target target{.url = url,
                  .path = options.endpoint,
                  .chat = wants_chat || options.endpoint.ends_with("chat/completions"),
                  .api_key = options.api_key,
                  .model = options.served_model_name.empty() ? options.model : options.served_model_name,
                  .common_fields = fields,
                  .token_range = TokenRange::within(options.vocabulary_size),
                  .timeout_s = options.timeout_s};
    if (target.path.empty() || (target.chat && target.path == "/v1/completions")) {
        target.path = target.chat ? "/v1/chat/completions" : "/v1/completions";
    }
    if (!target.path.starts_with('/') || target.path.contains(' ') || printable(target.path) != target.path) {
        return fail(Errc::invalid_argument, "--endpoint is not a path such as /v1/completions");
    }
    if (!options.token_range.empty()) {
        target.token_range = {std::ranges::min(options.token_range), std::ranges::max(options.token_range)};
    }
    return target;
}

std::string local_date() {
    const std::time_t now = std::time(nullptr);
    std::tm fields{};
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &fields));
    return text.data();
}

}  // namespace

Result<Target> find_target(const BenchOptions& options) {
    BATON_LET(target, make_target(options));
    if (!target.model.empty()) return target;
    const auto name = ask_model(target);
    if (!name) return fail(name.error().code, "cannot get a model from /v1/models: {}", name.error().message);
    target.model = *name;
    return target;
}

Bench::Bench(const BenchOptions& options) : options_(options), date_(local_date()) {}

Result<Bench> Bench::prepare(const BenchOptions& options) {
    for (const std::string& pair : options.metadata) {
        if (!pair.contains('=')) return fail(Errc::invalid_argument, "--metadata {} is not KEY=VALUE", printable(pair));
    }
    BATON_LET(limits, Limits::parse(options.goodput));
    BATON_LET(workload, make_workload(options.workload));
    BATON_LET(target, find_target(options));
    Bench bench(options);
    bench.target = std::move(target);
    bench.workload = std::move(workload);
    bench.limits = std::move(limits);
    BATON_TRY(bench.warm_up());
    return bench;
}

/// Its prompts are new ones, or the measured run would find them cached.
Result<> Bench::warm_up() const {
    for (std::uint32_t i = 0; i < options_.warm_ups; ++i) {
        Turn turn = workload.sessions[i % workload.sessions.size()].turns.front();
        turn.output_tokens = std::min(turn.output_tokens, warm_up_output_tokens);
        const Workload one{{{.turns = {turn}}}};
        const Sample sample = drive(target, one.at(unlimited_rate, random_u64()), {}).samples.front();
        if (sample.ok()) continue;
        const bool ids_refused = !target.chat && !turn.made_up.empty() && sample.error.starts_with("HTTP 400");
        return fail(Errc::unavailable, "the warm-up request failed: {}{}", sample.error,
                    ids_refused ? std::format("\n       Its prompt was {} token ids from {} to {}; see --vocab-size.",
                                              turn.input_tokens(), target.token_range.first, target.token_range.last)
                                : "");
    }
    return {};
}

Run Bench::run(double rate, std::uint64_t round) const {
    const std::vector<Session> sessions = workload.at(rate, round == 0 ? options_.salt : mix(options_.salt, round));
    Run result = drive(target, sessions, options_.pacing);
    const double span_s = sessions.back().arrival_s;
    result.rate = std::isinf(rate) && span_s > 0 ? static_cast<double>(sessions.size() - 1) / span_s : rate;
    result.label = options_.label;
    result.limits = limits;
    return result;
}

json::object Bench::describe(const Run& run) const {
    json::object saved = to_json(run, options_.summary, options_.save_texts);
    const WorkloadOptions& shape = options_.workload;
    const std::uint32_t concurrency = options_.pacing.max_concurrency;
    saved["date"] = date_;
    saved["backend"] = options_.backend;
    saved["model_id"] = options_.model.empty() ? target.model : options_.model;
    saved["tokenizer_id"] = nullptr;
    saved["dataset_name"] = options_.dataset_name;
    saved["num_prompts"] = workload.sessions.size();
    saved["seed"] = shape.seed;
    saved["burstiness"] = std::isinf(shape.burstiness) ? json::value("inf") : json::value(shape.burstiness);
    saved["max_concurrency"] = concurrency == 0 ? json::value() : json::value(concurrency);
    for (const std::string& pair : options_.metadata) {
        saved.emplace(pair.substr(0, pair.find('=')), pair.substr(pair.find('=') + 1));
    }
    return saved;
}

std::filesystem::path Bench::result_path(const std::string& what) const {
    if (!options_.result_name.empty()) return options_.result_folder / options_.result_name;
    const std::string model = printable(target.model.substr(target.model.rfind('/') + 1)).substr(0, 100);
    return options_.result_folder / std::format("{}-{}-{}-{}.json", options_.backend, what, model, date_);
}

Result<> run_bench(const BenchOptions& options) {
    BATON_LET(bench, Bench::prepare(options));
    const Run run = bench.run(options.rate, 0);
    std::fputs(format_summary(run, options.summary).c_str(), stdout);
    if (options.save || !options.result_name.empty()) {
        const std::uint32_t concurrency = options.pacing.max_concurrency;
        const bool whole = std::isfinite(options.rate) && options.rate == std::floor(options.rate);
        const auto path =
            bench.result_path(std::format("{}{}qps{}", options.rate, whole ? ".0" : "",
                                          concurrency > 0 ? std::format("-concurrency{}", concurrency) : ""));
        BATON_TRY(write_file(path, json::serialize(bench.describe(run))));
        std::fprintf(stderr, "Saved %s\n", path.c_str());
    }
    if (std::ranges::none_of(run.samples, &Sample::ok)) return fail(Errc::unavailable, "every request failed");
    return {};
}

}  // namespace baton::measure
