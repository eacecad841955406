#include "measure/serving/results/compare.hpp"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "measure/serving/workload/data_file.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

/// 1 if more is better, -1 if less is, and 0 if the key is no measure of quality.
int direction(std::string_view key) {
    if (key == "failed" || (key.ends_with("_ms") && !key.starts_with("std_"))) return -1;
    return key == "completed" || key == "request_goodput" || key.ends_with("_throughput") || key.ends_with("_percent");
}

Result<json::object> read_figures(const std::filesystem::path& path) {
    json::object figures;
    BATON_TRY(read_json_records(path, [&](const json::object& saved) -> Result<> {
        if (!saved.contains("completed") || !figures.empty()) {
            return fail(Errc::invalid_argument, "expected one run, as baton bench --save-result writes it");
        }
        figures = saved;
        if (const json::value* goodput = saved.if_contains("request_goodput:")) figures["request_goodput"] = *goodput;
        return {};
    }));
    return figures;
}

std::optional<double> number(const json::object& figures, std::string_view key) {
    const json::value* value = figures.if_contains(key);
    return value != nullptr && value->is_number() ? std::optional(value->to_number<double>()) : std::nullopt;
}

std::string differing_settings(const json::object& before, const json::object& after) {
    std::string notes;
    for (const char* key : {"model_id", "dataset_name", "num_prompts", "request_rate", "burstiness", "max_concurrency",
                            "seed", "goodput_limits"}) {
        if (before.contains(key) && after.contains(key) && before.at(key) != after.at(key)) {
            notes += std::format("note: the runs differ in {}\n", key);
        }
    }
    return notes;
}

}  // namespace

Result<Comparison> compare(const CompareOptions& options) {
    const std::string_view written = options.tolerance;
    const auto tolerance = written.ends_with('%') ? parse_number(written.substr(0, written.size() - 1)) : std::nullopt;
    if (!tolerance || *tolerance < 0) {
        return fail(Errc::invalid_argument, "--tolerance takes a percentage such as 5%, not {}", printable(written));
    }
    BATON_LET(before, read_figures(options.baseline));
    BATON_LET(after, read_figures(options.candidate));

    std::vector<std::string> keys = options.keys;
    for (const std::string& key : keys) {
        if (direction(key) == 0 || !number(before, key) || !number(after, key)) {
            return fail(Errc::invalid_argument, "{} is not a figure of quality that both runs have", printable(key));
        }
    }
    for (const auto& [key, value] : before) {
        if (options.keys.empty() && direction(key) != 0 && value.is_number()) keys.emplace_back(key);
    }

    Comparison result{std::format("{:<32}{:>14}{:>14}{:>11}\n", "", "baseline", "candidate", "change")};
    for (const std::string& key : keys) {
        const double old_value = *number(before, key);
        const auto new_value = number(after, key);
        result.table += std::format("{:<32}{:>14.3f}", printable(key), old_value);
        if (!new_value) {
            result.table += std::format("{:>14}\n", "not measured");
            continue;
        }
        const double change = *new_value == old_value ? 0 : 100 * (*new_value - old_value) / old_value;
        const bool worse = change * direction(key) < -*tolerance;
        result.regressions += worse ? 1 : 0;
        result.table += std::format("{:>14.3f}{:>+10.1f}%{}\n", *new_value, change, worse ? "  REGRESSION" : "");
    }
    result.table += differing_settings(before, after);
    result.table +=
        std::format("{} of {} figures are worse by more than {}\n", result.regressions, keys.size(), written);
    return result;
}

}  // namespace baton::measure
