#include "measure/serving/results/run.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "measure/serving/workload/data_file.hpp"

namespace baton::measure {

std::vector<double> Sample::gaps_s() const {
    std::vector<double> gaps;
    for (std::size_t i = 1; i < token_s.size(); ++i) gaps.push_back(token_s[i] - token_s[i - 1]);
    return gaps;
}

double Sample::longest_gap_s() const { return token_s.size() < 2 ? 0 : std::ranges::max(gaps_s()); }

Result<Limits> Limits::parse(std::span<const std::string> pairs) {
    constexpr auto names = std::to_array<std::string_view>({"ttft", "ttft_per_token", "tpot", "e2el", "gap"});
    Limits limits;
    for (const std::string& pair : pairs) {
        const std::string name = pair.substr(0, pair.find(':'));
        const auto ms = parse_number(std::string_view(pair).substr(std::min(name.size() + 1, pair.size())));
        if (!std::ranges::contains(names, name) || !ms || *ms < 0) {
            return fail(Errc::invalid_argument,
                        "the goodput limit \"{}\" is not NAME:MILLISECONDS. The names are {:n}.", printable(pair),
                        names);
        }
        limits.ms_[name] = *ms;
    }
    if (limits.ms_.contains("ttft_per_token")) limits.ms_.try_emplace("ttft", 0);
    return limits;
}

std::optional<double> Limits::gap_s() const {
    return ms_.contains("gap") ? std::optional(ms_.at("gap") / 1000) : std::nullopt;
}

std::vector<std::string> Limits::pairs() const {
    std::vector<std::string> pairs;
    pairs.reserve(ms_.size());
    for (const auto& [name, ms] : ms_) pairs.push_back(std::format("{}:{}", name, ms));
    return pairs;
}

bool Limits::met_by(const Sample& sample) const {
    const auto within = [&](const char* name, double seconds, double extra_ms = 0) {
        return !ms_.contains(name) || seconds * 1000 <= ms_.at(name) + extra_ms;
    };
    const double for_prompt = ms_.contains("ttft_per_token") ? ms_.at("ttft_per_token") * sample.input_tokens : 0;
    return sample.ok() && within("ttft", sample.ttft_s(), for_prompt) && within("tpot", sample.tpot_s()) &&
           within("e2el", sample.e2el_s()) && within("gap", sample.longest_gap_s());
}

Limits Limits::on_decoding() const {
    Limits kept = *this;
    std::erase_if(kept.ms_, [](const auto& limit) { return limit.first != "tpot" && limit.first != "gap"; });
    return kept;
}

double Run::good_share() const {
    const auto good = std::ranges::count_if(samples, [&](const Sample& sample) { return limits.met_by(sample); });
    return static_cast<double>(good) / static_cast<double>(samples.size());
}

}  // namespace baton::measure
