#pragma once

#include <cstdint>

#include "base/clock.hpp"
#include "scheduling/speed.hpp"

namespace baton::scheduling {

/// How a worker fills its steps. The worker follows these rules, and the router predicts with them.
struct Pace {
    static constexpr std::uint32_t last_chunk_tokens = 64;

    std::uint32_t chunk_tokens = 64;  ///< The most prompt tokens in a step.
    double gap_budget_seconds = 0.1;  ///< The longest step to plan while answers are streaming; none if 0.
    Speed speed;

    /// The next chunk of a prompt. Every role cuts alike, since other cuts give slightly other logits. The last chunk
    /// is short, because it alone cannot travel while another is computed. The odd tokens go first, where
    /// attention is cheapest: below 64 tokens a step, llama.cpp attends to an f16 cache several times more slowly.
    [[nodiscard]] Range next_chunk(Range unread) const;

    /// Whether a step keeps within the gap budget, which widens for a request that is long `overdue`.
    [[nodiscard]] bool allows(const Work& work, Duration overdue = {}) const;

    /// As much of the front of `chunk` as a step that also does `beside` allows; maybe none.
    [[nodiscard]] Range trim(Range chunk, const Work& beside, Duration overdue = {}, bool scores = false) const;

    /// Work is done in the order of this time. It grows with the prompt, so short prompts overtake long ones, and it
    /// is fixed on arrival, so they cannot do so for ever.
    [[nodiscard]] Time due(Time arrival, Range unread) const;
};

}  // namespace baton::scheduling
