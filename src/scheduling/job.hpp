#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "generation/runner.hpp"
#include "scheduling/leases.hpp"
#include "scheduling/prefix_cache.hpp"

namespace baton::scheduling {

/// A request's state on one worker. It either answers, or reads a prompt for another worker.
struct Job {
    JobId id = 0;
    std::string scope;          ///< Of the prefix cache.
    std::vector<Token> tokens;  ///< The prompt, and the answer so far.
    Time due = Time::max();

    // If it answers.
    std::unique_ptr<generation::Sampler> sampler;
    std::uint32_t final_length = 0;  ///< The most positions that it can come to need.
    bool may_fetch = false;          ///< Whether to ask a prefill worker for what is not cached.
    bool started = false;            ///< Whether its first token has been sent.
    bool was_poisoned = false;
    generation::Started report;

    // If it reads for another worker.
    std::uint32_t offered = 0;  ///< The positions before this have been offered, or were not asked for.

    /// What it has while it is admitted. Preemption throws this away.
    struct Seat {
        generation::Sequence sequence = 0;
        std::uint32_t reserved = 0;          ///< Cells of the KV cache set aside for it.
        std::uint32_t present = 0;           ///< Positions in its sequence.
        std::deque<Piece> arriving;          ///< To be loaded, in order, from there on.
        std::uint64_t fetch = 0;             ///< The hand-off that more pieces are to come from, if not 0.
        std::uint32_t cached = 0;            ///< Positions that came from the prefix cache.
        std::optional<std::uint32_t> saved;  ///< Positions known to be in the prefix cache; nothing once it gave up.
        bool streaming = false;              ///< Whether it has a token in every step.
        bool leaving = false;                ///< It is over, and stays only until it is saved.
    };
    std::optional<Seat> seat;

    [[nodiscard]] bool answers() const { return sampler != nullptr; }

    /// The positions to have before decoding. The last token is always computed here and alone, as the first step of
    /// the answer, so that all sampling happens in one place.
    [[nodiscard]] std::uint32_t prompt_end() const {
        return static_cast<std::uint32_t>(tokens.size()) - (answers() ? 1 : 0);
    }

    [[nodiscard]] std::span<const Token> first(std::uint32_t count) const { return std::span(tokens).first(count); }

    /// Positions that are present or arriving.
    [[nodiscard]] std::uint32_t promised() const {
        return seat->arriving.empty() ? seat->present : seat->arriving.back().keep_end;
    }
    [[nodiscard]] bool has_unoffered() const { return !answers() && !seat->leaving && seat->present > offered; }
    [[nodiscard]] bool can_compute() const { return !seat->leaving && seat->fetch == 0 && seat->arriving.empty(); }
};

}  // namespace baton::scheduling
