#include "measure/serving/results/saved_run.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>
#include <fstream>

#include "base/error.hpp"
#include "measure/serving/workload/data_file.hpp"
#include "measure/serving/workload/workload.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

/// Microseconds are more than a client can measure, and halve the file.
double rounded(double seconds) { return std::round(seconds * 1e6) / 1e6; }

void add_sample(json::object& saved, const Sample& sample, bool with_texts) {
    const auto add = [&](std::string_view key, json::value value) {
        saved.emplace(key, json::array()).first->value().get_array().push_back(std::move(value));
    };
    json::array gaps;
    // Differences of rounded times, so that errors don't add up along an answer.
    for (std::size_t i = 1; i < sample.token_s.size(); ++i) {
        gaps.push_back(rounded(rounded(sample.token_s[i]) - rounded(sample.token_s[i - 1])));
    }
    add("start_times", rounded(sample.start_s));
    add("send_delays", rounded(sample.send_delay_s));
    add("input_lens", sample.input_tokens);
    add("output_lens", sample.ok() ? sample.output_tokens : 0);
    add("ttfts", rounded(sample.ttft_s()));
    add("itls", std::move(gaps));
    add("e2els", rounded(sample.e2el_s()));
    add("errors", json::string(sample.error));
    add("kinds", json::string(sample.kind));
    add("earlier_tokens", sample.earlier_tokens);
    add("cached_tokens", sample.cached_tokens ? json::value(*sample.cached_tokens) : json::value());
    add("baton", sample.hand_off ? json::parse(sample.hand_off->json) : json::value());
    if (with_texts) add("generated_texts", json::string(sample.text));
}

/// Throws, as Boost.JSON's accessors do, if the file is not as expected. `reading` then names the key.
class RunReader {
public:
    explicit RunReader(std::string& reading) : reading_(reading) {}

    Result<Run> read(const json::object& saved) {
        Run run;
        if (saved.contains("label")) run.label = at(saved, "label").as_string();
        const json::value& rate = at(saved, "request_rate");
        run.rate = rate == "inf" ? unlimited_rate : amount(rate);
        run.duration_s = amount(at(saved, "duration"));
        if (saved.contains("goodput_limits")) {
            std::vector<std::string> pairs;
            for (const json::value& pair : at(saved, "goodput_limits").as_array()) pairs.emplace_back(pair.as_string());
            BATON_LET(limits, Limits::parse(pairs));
            run.limits = std::move(limits);
        }
        const std::size_t count = at(saved, "ttfts").as_array().size();
        if (count == 0 || run.duration_s == 0) return fail(Errc::invalid_argument, "the run is empty");
        for (std::size_t i = 0; i < count; ++i) run.samples.push_back(sample(saved, i));
        // vLLM's script counts from the start of its clock.
        const double first = std::ranges::min(run.samples, {}, &Sample::start_s).start_s;
        for (Sample& each : run.samples) each.start_s -= first;
        return run;
    }

private:
    const json::value& at(const json::object& saved, const char* key) { return saved.at(reading_ = key); }

    static double amount(const json::value& value) {
        const auto number = value.to_number<double>();
        if (number < 0 || number > 1e12) throw std::out_of_range("amount");
        return number;
    }

    Sample sample(const json::object& saved, std::size_t i) {
        const auto has = [&](const char* key) { return saved.contains(key) && !at(saved, key).at(i).is_null(); };
        const auto count = [&](const char* key) { return at(saved, key).at(i).to_number<std::uint32_t>(); };
        Sample read{.start_s = amount(at(saved, "start_times").at(i)),
                    .token_s = {amount(at(saved, "ttfts").at(i))},
                    .input_tokens = count("input_lens"),
                    .output_tokens = count("output_lens"),
                    .error = std::string(at(saved, "errors").at(i).as_string())};
        for (const json::value& gap : at(saved, "itls").at(i).as_array()) {
            read.token_s.push_back(read.token_s.back() + amount(gap));
        }
        if (has("earlier_tokens")) read.earlier_tokens = count("earlier_tokens");
        if (has("cached_tokens")) read.cached_tokens = count("cached_tokens");
        if (has("baton")) read.hand_off = read_hand_off(at(saved, "baton").at(i).as_object());
        return read;
    }

    std::string& reading_;
};

}  // namespace

json::object to_json(const Run& run, const SummaryOptions& options, bool with_texts) {
    const std::vector<std::string> limits = run.limits.pairs();
    json::object saved;
    saved["label"] = run.label;
    saved["request_rate"] = std::isfinite(run.rate) ? json::value(run.rate) : json::value("inf");
    saved["goodput_limits"] = json::array(limits.begin(), limits.end());
    for (const Section& section : summarize(run, options)) {
        for (const Figure& figure : section.figures) {
            saved[figure.key] =
                figure.decimals == 0 ? json::value(std::llround(figure.value)) : json::value(figure.value);
        }
    }
    // The second, with its colon, is how TensorRT-LLM's script spells it. Both are null if there are no limits.
    const json::value goodput = saved["request_goodput"];
    saved["request_goodput:"] = goodput;
    for (const Sample& sample : run.samples) add_sample(saved, sample, with_texts);
    return saved;
}

Result<std::vector<Run>> read_runs(const std::filesystem::path& path) {
    std::vector<Run> runs;
    std::string reading;
    const auto add = [&](const json::object& saved) -> Result<> {
        BATON_LET(run, RunReader(reading).read(saved));
        if (run.label.empty()) run.label = path.stem();
        runs.push_back(std::move(run));
        return {};
    };
    const auto add_all = [&](const json::object& saved) -> Result<> {
        try {
            if (!saved.contains("runs")) return add(saved);
            for (const json::value& run : saved.at(reading = "runs").as_array()) BATON_TRY(add(run.as_object()));
            return {};
        } catch (const std::exception&) {
            return fail(Errc::invalid_argument, "\"{}\" is missing or wrong. Is this a result of baton bench?",
                        reading);
        }
    };
    BATON_TRY(read_json_records(path, add_all));
    if (runs.empty()) return fail(Errc::invalid_argument, "{} holds no runs", path.string());
    return runs;
}

HandOff read_hand_off(const json::object& baton) {
    const json::value* prefill = baton.if_contains("prefill");
    const json::value* tokens = baton.if_contains("transferred_tokens");
    boost::system::error_code not_a_count;
    return {.remote_prefill = prefill != nullptr && *prefill == "remote",
            .transferred_tokens = tokens != nullptr ? tokens->to_number<std::uint32_t>(not_a_count) : 0,
            .json = json::serialize(baton)};
}

Result<> write_file(const std::filesystem::path& path, std::string_view text) {
    std::error_code shown_by_the_write;
    std::filesystem::create_directories(path.parent_path(), shown_by_the_write);
    std::ofstream out(path, std::ios::binary);
    if (!(out << text << std::flush)) return fail_errno("cannot write " + path.string());
    return {};
}

}  // namespace baton::measure
