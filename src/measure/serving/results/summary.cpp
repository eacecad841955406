#include "measure/serving/results/summary.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <functional>
#include <numeric>

namespace baton::measure {
namespace {

struct Metric {
    std::string_view key;
    std::string_view name;
    std::string_view title;
};

constexpr auto metrics = std::to_array<Metric>({
    {"ttft", "TTFT", "Time to First Token"},
    {"tpot", "TPOT", "Time per Output Token (excl. 1st token)"},
    {"itl", "ITL", "Inter-token Latency"},
    {"e2el", "E2EL", "End-to-end Latency"},
    {"gap", "Longest gap", "Longest Gap of Each Request"},
});

constexpr double notable_send_delay_s = 0.02;
constexpr std::size_t most_errors_shown = 10;

/// The sum over the requests that succeeded.
template <class Term>
double total(const Run& run, Term term) {
    double sum = 0;
    for (const Sample& sample : run.samples) sum += sample.ok() ? std::invoke(term, sample) : 0;
    return sum;
}

double peak_concurrency(const Run& run) {
    std::vector<std::pair<double, int>> changes;
    for (const Sample& sample : run.samples) {
        if (sample.ok()) changes.insert(changes.end(), {{sample.start_s, 1}, {sample.start_s + sample.e2el_s(), -1}});
    }
    std::ranges::sort(changes);
    int open = 0;
    int peak = 0;
    for (const auto& [time, change] : changes) peak = std::max(peak, open += change);
    return peak;
}

Section totals(const Run& run) {
    const auto requests = static_cast<double>(run.samples.size());
    const double completed = total(run, &Sample::ok);
    const double input = total(run, &Sample::input_tokens);
    const double output = total(run, &Sample::output_tokens);
    std::vector<Figure> figures{
        {"total_requests", "Total requests", requests, 0},
        {"completed", "Successful requests", completed, 0},
        {"failed", "Failed requests", requests - completed, 0},
        {"duration", "Benchmark duration (s)", run.duration_s},
        {"total_input_tokens", "Total input tokens", input, 0},
        {"total_output_tokens", "Total generated tokens", output, 0},
        {"request_throughput", "Request throughput (req/s)", completed / run.duration_s},
    };
    if (!run.limits.empty()) {
        const double share = run.good_share();
        figures.push_back({"request_goodput", "Request goodput (req/s)", share * requests / run.duration_s});
        figures.push_back({"good_request_percent", "Requests within limits (%)", 100 * share});
    }
    figures.push_back({"output_throughput", "Output token throughput (tok/s)", output / run.duration_s});
    figures.push_back({"total_token_throughput", "Total Token throughput (tok/s)", (input + output) / run.duration_s});
    if (completed > 0) {
        const double speeds = total(run, [](const Sample& sample) { return sample.output_tokens / sample.e2el_s(); });
        figures.push_back({"user_throughput", "User throughput (tok/s)", speeds / completed});
        figures.push_back({"max_concurrent_requests", "Peak concurrent requests", peak_concurrency(run), 0});
    }
    return {" Serving Benchmark Result ", std::move(figures)};
}

std::uint32_t transferred_tokens(const Sample& sample) {
    return sample.hand_off ? sample.hand_off->transferred_tokens : 0;
}

/// Of the conversation's earlier tokens, those that were neither computed nor sent again.
std::uint32_t reused_tokens(const Sample& sample) {
    const std::uint32_t not_sent = sample.input_tokens - std::min(sample.input_tokens, transferred_tokens(sample));
    return std::min({sample.cached_tokens.value_or(0), sample.earlier_tokens, not_sent});
}

Section prompts(const Run& run) {
    std::vector<Figure> figures;
    if (total(run, [](const Sample& sample) { return sample.cached_tokens.has_value(); }) > 0) {
        const double cached = total(run, [](const Sample& sample) { return sample.cached_tokens.value_or(0); });
        figures.push_back({"total_cached_tokens", "Prompt tokens cached", cached, 0});
        if (const double earlier = total(run, &Sample::earlier_tokens); earlier > 0) {
            figures.push_back({"total_earlier_tokens", "Tokens of earlier turns", earlier, 0});
            figures.push_back({"earlier_tokens_cached_percent", "Earlier tokens cached (%)",
                               100 * total(run, reused_tokens) / earlier});
        }
    }
    if (const double told = total(run, [](const Sample& sample) { return sample.hand_off.has_value(); }); told > 0) {
        const double remote = total(run, [](const Sample& s) { return s.hand_off && s.hand_off->remote_prefill; });
        figures.push_back({"total_transferred_tokens", "Prompt tokens transferred", total(run, transferred_tokens), 0});
        figures.push_back({"local_prefills", "Local prefills", told - remote, 0});
        figures.push_back({"remote_prefills", "Remote prefills", remote, 0});
    }
    return {"Prompt Reuse", std::move(figures)};
}

Section latency(const Metric& metric, std::span<const double> values, std::span<const double> percentiles) {
    Section section{std::string(metric.title)};
    if (values.empty()) return section;
    const auto add = [&](const std::string& key, const std::string& label, double value) {
        section.figures.push_back(
            {std::format("{}_{}_ms", key, metric.key), std::format("{} {} (ms)", label, metric.name), value});
    };
    const auto count = static_cast<double>(values.size());
    const double mean = std::reduce(values.begin(), values.end()) / count;
    double variance = 0;
    for (const double value : values) variance += (value - mean) * (value - mean) / count;
    add("mean", "Mean", mean);
    add("median", "Median", percentile(values, 50));
    add("std", "Std Dev", std::sqrt(variance));
    for (const double p : percentiles) add(std::format("p{}", p), std::format("P{}", p), percentile(values, p));
    add("max", "Max", values.back());
    return section;
}

std::string format_doubts(const Run& run) {
    std::map<std::string_view, std::size_t> counts;
    double send_delay_s = 0;
    for (const Sample& sample : run.samples) {
        if (!sample.ok()) ++counts[sample.error];
        send_delay_s = std::max(send_delay_s, sample.send_delay_s);
    }
    std::vector<std::pair<std::string_view, std::size_t>> errors(counts.begin(), counts.end());
    std::ranges::stable_sort(errors, std::greater{}, [](const auto& error) { return error.second; });

    std::string text;
    for (const auto& [error, count] : std::span(errors).first(std::min(errors.size(), most_errors_shown))) {
        text += std::format("{} failed: {}\n", count, error);
    }
    if (errors.size() > most_errors_shown)
        text += std::format("and {} more causes\n", errors.size() - most_errors_shown);
    if (total(run, &Sample::counted_by_server) < total(run, &Sample::ok)) {
        text += "note: some replies had no usage, so their tokens are counted as they were sent and as events came\n";
    }
    if (std::isfinite(run.rate) && send_delay_s > notable_send_delay_s) {
        text += std::format("note: this client was busy, and sent a request {:.0f} ms late\n", send_delay_s * 1000);
    }
    return text;
}

}  // namespace

std::vector<double> sorted_ms(const Run& run, std::string_view metric) {
    std::vector<double> values;
    for (const Sample& sample : run.samples) {
        if (!sample.ok()) continue;
        if (metric == "ttft") values.push_back(sample.ttft_s());
        if (metric == "tpot" && sample.output_tokens > 1) values.push_back(sample.tpot_s());
        if (metric == "itl") values.append_range(sample.gaps_s());
        if (metric == "e2el") values.push_back(sample.e2el_s());
        if (metric == "gap" && sample.token_s.size() > 1) values.push_back(sample.longest_gap_s());
    }
    for (double& value : values) value *= 1000;
    std::ranges::sort(values);
    return values;
}

double percentile(std::span<const double> sorted, double percent) {
    const double rank = percent / 100 * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<std::size_t>(rank);
    return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], rank - std::floor(rank));
}

std::vector<Section> summarize(const Run& run, const SummaryOptions& options) {
    std::vector<Section> sections{totals(run), prompts(run)};
    for (const Metric& metric : metrics) {
        if (!std::ranges::contains(options.metrics, metric.key)) continue;
        sections.push_back(latency(metric, sorted_ms(run, metric.key), options.percentiles));
    }
    std::erase_if(sections, [](const Section& section) { return section.figures.empty(); });
    return sections;
}

std::optional<Figure> find_figure(std::span<const Section> summary, std::string_view key) {
    for (const Section& section : summary) {
        const auto found = std::ranges::find(section.figures, key, &Figure::key);
        if (found != section.figures.end()) return *found;
    }
    return std::nullopt;
}

std::string format_summary(const Run& run, const SummaryOptions& options) {
    std::string text;
    for (const Section& section : summarize(run, options)) {
        text += text.empty() ? std::format("{:=^50}\n", section.title) : std::format("{:-^50}\n", section.title);
        for (const Figure& figure : section.figures) {
            text += std::format("{:<40} {:.{}f}\n", figure.label + ":", figure.value, figure.decimals);
        }
    }
    return text + std::string(50, '=') + "\n" + format_doubts(run);
}

}  // namespace baton::measure
