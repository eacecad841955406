#include "monitoring/record.hpp"

#include <algorithm>
#include <format>
#include <utility>

namespace baton::monitoring {

std::string_view to_string(Outcome outcome) {
    switch (outcome) {
        case Outcome::completed: return "completed";
        case Outcome::cancelled: return "cancelled";
        case Outcome::invalid: return "invalid";
        case Outcome::overloaded: return "overloaded";
        case Outcome::failed: break;
    }
    return "failed";
}

double Record::from_worker(double time) const {
    // The worker's clock may run a little faster.
    return std::clamp(*first_token - (start.phases.first_token - time), *prepared, *first_token);
}

std::vector<Phase> Record::phases(Time now) const {
    const double end = outcome ? ended : seconds(now - arrived);
    std::vector<Phase> all;
    double reached = 0;
    const auto add = [&](std::string_view name, double until) {
        all.push_back({name, until - std::exchange(reached, until)});
    };
    if (offers) {
        add("prompt", offers->last.value_or(end));
        if (offers->last) add("collect", end);
        return all;
    }
    add("prepare", prepared.value_or(end));
    if (first_token) {
        add("routing", from_worker(0));
        add("queue", from_worker(start.phases.admitted));
        add("prompt", from_worker(start.phases.prompt_present));
        add("first_token", *first_token);
        add("decode", end);
    } else if (prepared) {
        add("waiting", end);
    }
    return all;
}

std::string Record::summary() const {
    std::string line = std::format("request {} {} in {:.1f} ms", id, to_string(*outcome), 1e3 * ended);
    for (const char* separator = " ("; const Phase& phase : phases({})) {
        line += std::format("{}{} {:.1f}", std::exchange(separator, ", "), phase.name, 1e3 * phase.seconds);
    }
    line += ')';
    if (prepared) line += std::format("; {} prompt tokens", prompt_tokens);
    if (offers) line += std::format(", {} offered in {} bytes", offers->tokens, offers->bytes);
    if (first_token) {
        line += std::format(", {} cached", start.cached_tokens);
        if (start.remote_prefill) {
            line += std::format(", {} from {} in {:.1f} ms of transfer", start.transferred_tokens,
                                start.phases.prefill_worker, 1e3 * start.phases.transfer_seconds);
        }
        line += std::format("; {} generated on {}, longest gap {:.1f} ms", completion_tokens, start.decode_worker,
                            1e3 * longest_gap);
    }
    for (const Move& move : moves) line += std::format("; moved to {}: {}", move.decode_worker, move.reason);
    if (!start.fallback.empty()) line += "; fell back: " + start.fallback;
    if (!error.empty()) line += "; " + error;
    return line;
}

}  // namespace baton::monitoring
