#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton::measure {

/// The `baton` field of a reply.
struct HandOff {
    bool remote_prefill = false;
    std::uint32_t transferred_tokens = 0;
    std::string json;  ///< All of it.
};

/// What became of one request.
struct Sample {
    std::string kind;
    double start_s = 0;           ///< When it was sent, after the start of the run.
    double send_delay_s = 0;      ///< How long after it was due, a wait for --max-concurrency aside.
    std::vector<double> token_s;  ///< When each token event came, after `start_s`. Not empty unless it failed.
    std::uint32_t input_tokens = 0;
    std::uint32_t output_tokens = 0;
    bool counted_by_server = false;    ///< Whether those two are from `usage`.
    std::uint32_t earlier_tokens = 0;  ///< Of the prompt, those of the conversation's earlier turns.
    std::optional<std::uint32_t> cached_tokens;
    std::optional<HandOff> hand_off;
    std::string text;
    std::string error;

    [[nodiscard]] bool ok() const { return error.empty(); }
    [[nodiscard]] double ttft_s() const { return token_s.empty() ? 0 : token_s.front(); }
    [[nodiscard]] double e2el_s() const { return token_s.empty() ? 0 : token_s.back(); }
    [[nodiscard]] double tpot_s() const { return output_tokens > 1 ? (e2el_s() - ttft_s()) / (output_tokens - 1) : 0; }
    [[nodiscard]] std::vector<double> gaps_s() const;
    [[nodiscard]] double longest_gap_s() const;
};

/// What a request must meet to count towards goodput.
class Limits {
public:
    /// From pairs such as "ttft:500", in milliseconds. The names are ttft, ttft_per_token, tpot, e2el and gap.
    static Result<Limits> parse(std::span<const std::string> pairs);

    [[nodiscard]] bool empty() const { return ms_.empty(); }
    [[nodiscard]] std::optional<double> gap_s() const;
    [[nodiscard]] std::vector<std::string> pairs() const;
    [[nodiscard]] bool met_by(const Sample& sample) const;

    /// Only those that concern the pace of an answer once it has begun.
    [[nodiscard]] Limits on_decoding() const;

private:
    std::map<std::string, double> ms_;
};

struct Run {
    std::string label;
    double rate = 0;  ///< Of arrivals a second. May be infinite.
    double duration_s = 0;
    Limits limits;
    std::vector<Sample> samples;

    /// The share of requests, failed ones included, that met the limits.
    [[nodiscard]] double good_share() const;
};

}  // namespace baton::measure
