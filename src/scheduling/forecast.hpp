#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <unordered_map>

#include "scheduling/load.hpp"
#include "scheduling/pace.hpp"
#include "scheduling/prefix_cache.hpp"

namespace baton::scheduling {

using RequestId = std::uint64_t;

/// A router's picture of one worker: what it has cached, what it has yet to read, and what it is answering.
/// Times are in seconds.
class Forecast {
public:
    Forecast(const Capacity& capacity, const Speed& speed);

    [[nodiscard]] const Capacity& capacity() const { return capacity_; }
    void set_speed(const Speed& speed) { pace_.speed = speed; }

    /// The worker has this many requests in all. Those that this router did not send count as ones like the next.
    void set_shared_load(std::uint32_t active, bool decodes);

    /// Counts the reading that the worker should have done by `now`.
    void advance(Time now);

    /// The part of `tokens` that the worker would have to read or fetch.
    [[nodiscard]] Range unread(const std::string& scope, std::span<const Token> tokens) const;
    /// The same for a worker whose prompts came by hand-off. Of state that cannot be cut, it has only their ends.
    [[nodiscard]] Range unfetched(const std::string& scope, std::span<const Token> tokens) const;
    void remember(const std::string& scope, std::span<const Token> tokens);

    /// The worker's own time for reading a range, with nothing else to do.
    [[nodiscard]] double effort(Range range) const { return pace_.speed.to_read(range, pace_.chunk_tokens); }

    struct Reading {
        double wait = 0;     ///< For the prompts that go first.
        double own = 0;      ///< From then until it is read, within the gap budget of any streams.
        double imposed = 0;  ///< The delay to the worker's other requests, summed.
    };
    [[nodiscard]] Reading predict_reading(Range range, Time now) const;

    /// The time to write `tokens` after a prompt, with the delay to other streams added.
    [[nodiscard]] double predict_answer(std::uint32_t prompt_tokens, std::uint32_t tokens) const;

    /// It holds up the queue for as long as it takes to compute or to send, whichever is longer.
    void add_reading(RequestId id, Range range, double sending, Time now);
    void remove_reading(RequestId id);
    void add_answer(std::uint32_t prompt_tokens, std::uint32_t tokens);
    void start_streams(std::uint32_t count) { streams_ += count; }
    void remove_answer(std::uint32_t prompt_tokens, bool streaming);

    [[nodiscard]] std::size_t requests() const {
        return (answers_ > 0 ? answers_ : due_.size()) + other_answers_ + other_readings_;
    }

    /// The work that it has been given lately, fading with time.
    [[nodiscard]] double recent_effort() const { return recent_effort_; }

    /// The share of the last half minute or so that it has been given answers for.
    [[nodiscard]] double answering_share() const { return answering_share_; }

private:
    [[nodiscard]] Work streams(double count) const;

    Capacity capacity_;
    Pace pace_;
    PrefixCache cache_;
    Time advanced_;
    std::map<std::pair<Time, RequestId>, double> to_read_;  ///< Effort left, in the order that the worker reads.
    std::unordered_map<RequestId, Time> due_;
    std::uint32_t answers_ = 0;
    std::uint32_t streams_ = 0;
    std::uint32_t other_answers_ = 0;
    std::uint32_t other_readings_ = 0;
    std::uint64_t answer_positions_ = 0;
    double recent_effort_ = 0;
    double answering_share_ = 0;
};

}  // namespace baton::scheduling
