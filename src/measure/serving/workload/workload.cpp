#include "measure/serving/workload/workload.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.hpp"
#include "measure/serving/workload/chats.hpp"
#include "measure/serving/workload/trace.hpp"

namespace baton::measure {
namespace {

/// Each use of chance has a stream of its own, so that an option for one leaves the others as they were.
enum Chance : std::uint8_t { arrivals, order, lengths, prefix, tokens };

std::mt19937_64 chance(const WorkloadOptions& options, Chance use) { return std::mt19937_64(mix(options.seed, use)); }

/// English text has about four bytes to a token.
std::uint32_t guess_tokens(std::size_t bytes) { return static_cast<std::uint32_t>((bytes + 3) / 4); }

/// Makes up turns, each with tokens of its own.
class Author {
public:
    explicit Author(const WorkloadOptions& options)
        : options_(options), lengths_(chance(options, lengths)), tokens_(chance(options, tokens)) {}

    Session session(Lengths around, std::uint32_t turns = 1, std::string kind = {}) {
        Session made{.kind = std::move(kind)};
        for (std::uint32_t i = 0; i < turns; ++i) {
            Turn& turn = made.turns.emplace_back();
            if (i == 0) turn.made_up.push_back({mix(options_.seed, prefix), options_.prefix_tokens});
            turn.made_up.push_back({tokens_(), draw(around.input)});
            turn.output_tokens = draw(around.output);
        }
        return made;
    }

private:
    std::uint32_t draw(std::uint32_t middle) {
        const auto bound = [&](double factor) { return std::max<std::uint32_t>(1, middle * factor); };
        return std::uniform_int_distribution(bound(1 - options_.range_ratio),
                                             bound(1 + options_.range_ratio))(lengths_);
    }

    const WorkloadOptions& options_;
    std::mt19937_64 lengths_;
    std::mt19937_64 tokens_;
};

std::vector<Session> made_up_sessions(const WorkloadOptions& options) {
    Author author(options);
    std::vector<Session> sessions;
    for (std::uint32_t i = 0; i < options.count; ++i) {
        if (options.dataset == Dataset::random) {
            sessions.push_back(author.session(options.random));
        } else if (options.dataset == Dataset::multi_turn) {
            sessions.push_back(author.session(options.turn, options.turns));
        } else if (i < std::round(options.count * options.document_share)) {
            sessions.push_back(author.session(options.document, 1, "document"));
        } else {
            sessions.push_back(author.session(options.chat, 1, "chat"));
        }
    }
    std::ranges::shuffle(sessions, chance(options, order));
    return sessions;
}

/// The first question, if its lengths are ones that TensorRT-LLM's and vLLM's scripts keep.
std::vector<Turn> first_turn(const Chat& chat, const WorkloadOptions& options) {
    const Question& first = chat.front();
    const std::uint32_t input = guess_tokens(first.text.size());
    const std::uint32_t output = options.sharegpt_output.value_or(guess_tokens(first.answer_bytes));
    if (input < 4 || input > 1024 || input + output > 2048 || (output < 4 && !options.sharegpt_output)) return {};
    return {{.text = first.text, .output_tokens = output}};
}

std::vector<Turn> all_turns(const Chat& chat, const WorkloadOptions& options) {
    std::vector<Turn> turns;
    for (const Question& question : chat) {
        if (turns.size() < options.turns)
            turns.push_back({.text = question.text, .output_tokens = options.turn.output});
    }
    return turns;
}

Result<std::vector<Session>> chat_sessions(const WorkloadOptions& options) {
    BATON_LET(chats, read_chats(options.path));
    std::ranges::shuffle(chats, chance(options, order));
    std::vector<Session> sessions;
    for (const Chat& chat : chats) {
        auto turns = options.dataset == Dataset::sharegpt ? first_turn(chat, options) : all_turns(chat, options);
        if (!turns.empty() && sessions.size() < options.count) sessions.push_back({.turns = std::move(turns)});
    }
    if (sessions.empty()) {
        return fail(
            Errc::invalid_argument,
            "{} has no first question of 4 to 1024 tokens with an answer of 4 or more, and 2048 at most in all. "
            "If it has no answers, give --sharegpt-output-len.",
            options.path.string());
    }
    for (std::size_t again = 0; sessions.size() < options.count; ++again) sessions.push_back(sessions[again]);
    return sessions;
}

Result<Workload> trace_workload(const WorkloadOptions& options) {
    BATON_LET(trace, options.dataset == Dataset::mooncake ? read_mooncake_trace(options.path, options.block_tokens)
                                                          : read_azure_trace(options.path));
    if (trace.size() > options.count) trace.resize(options.count);
    scale_lengths(trace, options.input_scale, options.output_scale);
    Workload workload{.recorded_times = true};
    for (TraceRequest& request : trace) {
        workload.sessions.push_back(
            {.arrival_s = request.arrival_s / options.trace_speed,
             .turns = {{.made_up = std::move(request.prompt), .output_tokens = request.output_tokens}}});
    }
    return workload;
}

/// Gaps follow a gamma distribution whose shape is the burstiness. Workload::at() gives them their scale.
Workload with_arrivals(std::vector<Session> sessions, const WorkloadOptions& options) {
    const bool even = std::isinf(options.burstiness);
    std::gamma_distribution<double> gap(even ? 1 : options.burstiness);
    std::mt19937_64 random = chance(options, arrivals);
    for (std::size_t i = 1; i < sessions.size(); ++i) {
        sessions[i].arrival_s = sessions[i - 1].arrival_s + (even ? 1 : gap(random));
    }
    return {std::move(sessions)};
}

}  // namespace

std::uint32_t Turn::input_tokens() const { return length_of(made_up) + guess_tokens(text.size()); }

std::vector<Session> Workload::at(double rate, std::uint64_t salt) const {
    const double span = sessions.back().arrival_s;
    const bool as_they_are = span == 0 || (recorded_times && rate == unlimited_rate);
    const double stretch_time = as_they_are ? 1 : static_cast<double>(sessions.size() - 1) / rate / span;
    std::vector<Session> timed = sessions;
    for (Session& session : timed) {
        session.arrival_s *= stretch_time;
        if (salt == 0) continue;
        for (Turn& turn : session.turns) {
            for (Stretch& stretch : turn.made_up) stretch.seed = mix(stretch.seed, salt);
        }
        std::string& opening = session.turns.front().text;
        if (!opening.empty()) opening.insert(0, words_of({{{salt, 3}}}) + ". ");
    }
    return timed;
}

Result<Workload> make_workload(const WorkloadOptions& options) {
    const Dataset dataset = options.dataset;
    if (dataset == Dataset::random || dataset == Dataset::mixed ||
        (dataset == Dataset::multi_turn && options.path.empty())) {
        return with_arrivals(made_up_sessions(options), options);
    }
    if (options.path.empty()) return fail(Errc::invalid_argument, "this --dataset-name needs a --dataset-path");
    if (dataset == Dataset::mooncake || dataset == Dataset::azure) return trace_workload(options);
    BATON_LET(sessions, chat_sessions(options));
    return with_arrivals(std::move(sessions), options);
}

}  // namespace baton::measure
