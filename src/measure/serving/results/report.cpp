#include "measure/serving/results/report.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "measure/serving/results/chart.hpp"
#include "measure/serving/results/saved_run.hpp"
#include "measure/serving/results/summary.hpp"

namespace baton::measure {
namespace {

constexpr std::string_view page_start = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 1500px; margin: 0 auto; padding: 0 20px 40px; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(400px, 100%), 1fr)); gap: 16px; }
figure { margin: 0; } figcaption { font-weight: 600; overflow-wrap: anywhere; }
text { font-size: 12px; fill: currentColor; text-anchor: middle; } text.y { text-anchor: end; }
.grid { stroke: #8884; } .line { fill: none; stroke-width: 2; } circle { fill: Canvas; }
.waiting { stroke: #9998; } .streaming { stroke: #4a9fd8; } .stalled { stroke: #e02020; } .failed { stroke: CanvasText; }
.key { margin-right: 18px; } .key svg { width: 22px; height: 10px; margin-right: 5px; stroke-width: 6; }
.table { overflow-x: auto; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; width: 100%; }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #8884; } th { vertical-align: bottom; }
tr > :first-child { text-align: left; white-space: nowrap; }
summary { font-size: 1.15em; font-weight: 600; margin: 12px 0; cursor: pointer; }
</style>
)";

/// A gap this many times the median is drawn as a stall, if no limit says what one is.
constexpr double stall_factor = 8;

struct Entry {
    Run run;
    std::size_t series = 0;
    std::vector<Section> summary;
};

std::string key(std::string_view attributes, std::string_view label) {
    return std::format(R"(<span class="key"><svg><path d="M0 5h22" {}/></svg>{}</span> )", attributes,
                       escape_html(label));
}

std::string legend(std::span<const Entry> entries) {
    std::map<std::size_t, std::string_view> labels;
    for (const Entry& entry : entries) labels[entry.series] = entry.run.label;
    std::string html = "<p>";
    for (const auto& [series, label] : labels) html += key(stroke_of(series), label);
    return html + "</p>\n";
}

std::string limits_text(std::span<const Entry> entries) {
    std::set<std::string> distinct;
    for (const Entry& entry : entries) {
        std::string pairs;
        for (const std::string& pair : entry.run.limits.pairs()) pairs += " " + pair;
        distinct.insert(pairs);
    }
    if (distinct.size() > 1)
        return "<p><b>These runs have different goodput limits.</b> Give one set with --goodput.</p>";
    if (distinct.begin()->empty()) return "<p>These runs have no goodput limits. Give some with --goodput.</p>";
    return "<p>Goodput counts the requests within these limits, in ms:<code>" + *distinct.begin() + "</code></p>\n";
}

std::string table(std::span<const Entry> entries) {
    std::string html = R"(<div class="table"><table><tr><th>Run<th>Offered rate (req/s))";
    std::vector<std::string_view> columns;
    for (const char* column :
         {"completed", "failed", "request_goodput", "good_request_percent", "output_throughput", "median_ttft_ms",
          "p99_ttft_ms", "median_itl_ms", "p99_itl_ms", "max_itl_ms", "earlier_tokens_cached_percent"}) {
        const auto has_it = [&](const Entry& entry) { return find_figure(entry.summary, column).has_value(); };
        const auto example = std::ranges::find_if(entries, has_it);
        if (example == entries.end()) continue;
        columns.emplace_back(column);
        html += "<th>" + find_figure(example->summary, column)->label;
    }
    for (const Entry& entry : entries) {
        html += std::format("\n<tr><td>{}<td>{:.3g}", key(stroke_of(entry.series), entry.run.label), entry.run.rate);
        for (const std::string_view column : columns) {
            const auto figure = find_figure(entry.summary, column);
            html += figure ? std::format("<td>{:.{}f}", figure->value, figure->decimals) : "<td>";
        }
    }
    return html + "</table></div>\n";
}

/// Runs with the same label and rate, such as those of several seeds, are averaged.
std::string against_rate(std::span<const Entry> entries, std::string_view title, std::string_view figure_key, Axis y) {
    std::vector<Line> lines;
    double repeats = 0;
    for (const Entry& entry : entries) {
        const auto figure = find_figure(entry.summary, figure_key);
        if (!figure || !std::isfinite(entry.run.rate)) continue;
        if (lines.empty() || lines.back().series != entry.series) lines.push_back({entry.series, entry.run.label});
        std::vector<Point>& points = lines.back().points;
        if (points.empty() || points.back().x != entry.run.rate) {
            points.push_back({entry.run.rate, 0});
            repeats = 0;
        }
        points.back().y += (figure->value - points.back().y) / ++repeats;
    }
    return line_chart(title, {"Offered rate (req/s)"}, y, lines);
}

std::string curves(std::span<const Entry> entries) {
    const Axis ms{"ms", Scale::logarithmic};
    const std::string charts = against_rate(entries, "Goodput", "request_goodput", {"req/s"}) +
                               against_rate(entries, "Requests within the limits", "good_request_percent", {"%"}) +
                               against_rate(entries, "Output throughput", "output_throughput", {"tokens/s"}) +
                               against_rate(entries, "Median time to first token", "median_ttft_ms", ms) +
                               against_rate(entries, "P99 time to first token", "p99_ttft_ms", ms) +
                               against_rate(entries, "P99 gap between tokens", "p99_itl_ms", ms);
    if (charts.empty()) return {};
    return "<h2>Against rate</h2>" + legend(entries) + R"(<div class="charts">)" + charts + "</div>\n";
}

std::string distribution(std::span<const Entry> entries, std::string_view title, std::string_view metric) {
    constexpr int points = 120;
    std::vector<Line> lines;
    for (const Entry& entry : entries) {
        const std::vector<double> values = sorted_ms(entry.run, metric);
        if (values.empty()) continue;
        Line& line = lines.emplace_back(entry.series, entry.run.label);
        // Of n values, the largest is the percentile 1 - 1/n.
        const auto count = static_cast<double>(values.size());
        for (int i = count > 1 ? 0 : points; i <= points; ++i) {
            const double nines = std::log10(count) * i / points;
            line.points.push_back({nines, values[std::lround(count * (1 - std::pow(10, -nines)))]});
        }
    }
    return line_chart(title, {"Percentile", Scale::tail}, {"ms", Scale::logarithmic}, lines);
}

/// One threshold and one time axis for all, so that they can be compared by eye.
std::string timelines(std::span<const Entry> entries) {
    double end_s = 0;
    double stall_s = INFINITY;
    for (const Entry& entry : entries) {
        end_s = std::max(end_s, entry.run.duration_s);
        const auto median = find_figure(entry.summary, "median_itl_ms");
        if (median) stall_s = std::min(stall_s, entry.run.limits.gap_s().value_or(stall_factor * median->value / 1000));
    }
    std::string html = "<p>" + key(R"(class="waiting")", "waiting for the first token") +
                       key(R"(class="streaming")", "streaming") + key(R"(class="failed")", "failed");
    if (std::isfinite(stall_s)) html += key(R"(class="stalled")", std::format("a gap over {:.0f} ms", stall_s * 1000));
    html += R"(</p><div class="charts">)";
    for (const Entry& entry : entries) html += timeline(entry.run, end_s, stall_s);
    return html + "</div>";
}

std::string rate_sections(std::vector<Entry> entries) {
    const auto goodput = [](const Entry& entry) { return entry.run.good_share() * std::min(entry.run.rate, 1e9); };
    const double best_rate = std::ranges::max_element(entries, {}, goodput)->run.rate;
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.run.rate; });
    std::string html = "<h2>Latencies and timelines</h2>\n";
    for (auto first = entries.begin(); first != entries.end();) {
        const double rate = first->run.rate;
        const auto last =
            std::find_if(first, entries.end(), [&](const Entry& entry) { return entry.run.rate != rate; });
        const std::span<const Entry> group(first, last);
        html += std::format(R"(<details{}><summary>{}</summary>{}<div class="charts">{}{}{}</div>{}</details>)",
                            rate == best_rate ? " open" : "",
                            std::isfinite(rate) ? std::format("At {:.3g} req/s", rate) : "All at once", legend(group),
                            distribution(group, "Time to first token", "ttft"),
                            distribution(group, "Gap between tokens", "itl"),
                            distribution(group, "End-to-end latency", "e2el"), timelines(group));
        first = last;
    }
    return html;
}

}  // namespace

Result<> write_report(const ReportOptions& options) {
    BATON_LET(limits, Limits::parse(options.goodput));
    std::vector<Entry> entries;
    std::map<std::string, std::size_t> series;
    for (const auto& path : options.results) {
        BATON_LET(runs, read_runs(path));
        for (Run& run : runs) {
            if (!limits.empty()) run.limits = limits;
            const std::size_t index = series.try_emplace(run.label, series.size()).first->second;
            std::vector<Section> summary = summarize(run, {});
            entries.push_back({std::move(run), index, std::move(summary)});
        }
    }
    if (entries.empty()) return fail(Errc::invalid_argument, "a report needs at least one saved result");
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return std::pair(entry.series, entry.run.rate); });

    std::string html = std::format("{0}<title>{1}</title><h1>{1}</h1>\n", page_start, escape_html(options.title));
    html += limits_text(entries) + curves(entries) + "<h2>Runs</h2>" + table(entries);
    html += rate_sections(std::move(entries));
    return write_file(options.output, html + "\n</html>\n");
}

}  // namespace baton::measure
