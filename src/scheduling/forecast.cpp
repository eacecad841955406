#include "scheduling/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace baton::scheduling {
namespace {

constexpr double effort_fades_in_seconds = 600;
constexpr double share_fades_in_seconds = 30;

}  // namespace

Forecast::Forecast(const Capacity& capacity, const Speed& speed)
    : capacity_(capacity),
      pace_{capacity.chunk_tokens, capacity.gap_budget_seconds, speed},
      cache_(capacity.prefix_cache_bytes, true) {}

void Forecast::set_shared_load(std::uint32_t active, bool decodes) {
    const std::size_t own = decodes ? answers_ : due_.size();
    (decodes ? other_answers_ : other_readings_) = active - std::min<std::size_t>(active, own);
}

void Forecast::advance(Time now) {
    double elapsed = seconds(now - std::exchange(advanced_, now));
    recent_effort_ *= std::exp(-elapsed / effort_fades_in_seconds);
    answering_share_ *= std::exp(-elapsed / share_fades_in_seconds);
    while (!to_read_.empty()) {
        double& left = to_read_.begin()->second;
        if (left > elapsed) {
            left -= elapsed;
            break;
        }
        elapsed -= left;
        to_read_.erase(to_read_.begin());
    }
}

Range Forecast::unread(const std::string& scope, std::span<const Token> tokens) const {
    return {cache_.match(scope, tokens), static_cast<std::uint32_t>(tokens.size())};
}

Range Forecast::unfetched(const std::string& scope, std::span<const Token> tokens) const {
    if (capacity_.shape.can_cut) return unread(scope, tokens);
    return {cache_.match_uncut(scope, tokens), static_cast<std::uint32_t>(tokens.size())};
}

void Forecast::remember(const std::string& scope, std::span<const Token> tokens) {
    cache_.insert(scope, tokens, capacity_.shape.bytes_to_cache(unread(scope, tokens).size(), capacity_.piece_tokens));
}

Work Forecast::streams(double count) const {
    return Work::decoding(count, answers_ == 0 ? 0 : count * static_cast<double>(answer_positions_) / answers_);
}

Forecast::Reading Forecast::predict_reading(Range range, Time now) const {
    if (range.size() == 0) return {};
    const double alone = effort(range);
    Reading reading{.wait = other_readings_ * alone, .own = alone};
    if (streams_ > 0) {
        const Work beside = streams(streams_);
        const std::uint32_t middle = range.begin + range.size() / 2;
        const std::uint32_t step_tokens = pace_.trim({middle, middle + pace_.chunk_tokens}, beside).size();
        reading.own = pace_.speed.to_read(range, std::max(step_tokens, 1U), beside);
        reading.imposed = streams_ * pace_.speed.to_read(range, std::max(step_tokens, 1U));
    }
    const double slowdown = alone > 0 ? reading.own / alone : 1;
    const Time due = pace_.due(now, range);
    for (const auto& [key, left] : to_read_) {
        if (key.first <= due) {
            reading.wait += left * slowdown;
        } else {
            reading.imposed += reading.own;
        }
    }
    // A chunk that has begun is finished first.
    if (reading.wait == 0 && !to_read_.empty() && streams_ == 0) reading.wait = effort({0, pace_.chunk_tokens}) / 2;
    return reading;
}

double Forecast::predict_answer(std::uint32_t prompt_tokens, std::uint32_t tokens) const {
    const Work present = streams(answers_) + Work::decoding(other_answers_, 1.0 * other_answers_ * prompt_tokens);
    const double before = present.tokens == 0 ? 0 : pace_.speed.of(present);
    const double after = pace_.speed.of(present + Work::decoding(1, prompt_tokens));
    const double overbooked = std::max(
        {1.0, (present.tokens + 1) / capacity_.parallel, (present.attended + prompt_tokens) / capacity_.kv_tokens});
    return tokens * (after * overbooked * overbooked + present.tokens * std::max(after - before, 0.0));
}

void Forecast::add_reading(RequestId id, Range range, double sending, Time now) {
    const Time due = due_[id] = pace_.due(now, range);
    to_read_[{due, id}] = std::max(effort(range), sending);
    recent_effort_ += effort(range);
}

void Forecast::remove_reading(RequestId id) {
    if (const auto entry = due_.extract(id)) to_read_.erase({entry.mapped(), id});
}

void Forecast::add_answer(std::uint32_t prompt_tokens, std::uint32_t tokens) {
    ++answers_;
    answer_positions_ += prompt_tokens;
    const double seconds = tokens * pace_.speed.of(Work::decoding(1, prompt_tokens));
    recent_effort_ += seconds;
    answering_share_ += seconds / share_fades_in_seconds;
}

void Forecast::remove_answer(std::uint32_t prompt_tokens, bool streaming) {
    --answers_;
    answer_positions_ -= prompt_tokens;
    if (streaming) --streams_;
}

}  // namespace baton::scheduling
