#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "generation/runner.hpp"
#include "scheduling/leases.hpp"
#include "scheduling/prefix_cache.hpp"

namespace baton::scheduling {

/// What the choices of one request have in common.
struct Answer {
    generation::Request request;  ///< What samplers are made from, so it has no images and no tokens for them.
    Time arrived;
    std::uint64_t seed = request.sampling.seed;
    std::uint32_t jobs = 0;  ///< Choices that have been given one.
    std::uint32_t unfinished = request.choices;
    std::uint32_t unscored = 0;  ///< Tokens at the end of the prompt that have yet to be added to `scores`.
    std::vector<generation::Generated> scores;
    std::optional<Time> admitted;
    std::optional<Time> prompt_present;
    bool reported = false;    ///< Whether Started has been sent.
    bool distrusted = false;  ///< Whether its prefill worker has been told to wipe.
};

/// A request's state on one worker. It either writes one choice of an answer, or reads a prompt for another worker.
struct Job {
    JobId id = 0;               ///< The same for all choices.
    std::string scope;          ///< Of the prefix cache.
    std::vector<Token> tokens;  ///< The prompt, and the answer so far.
    generation::Images images;
    Time due = Time::max();

    // If it answers.
    std::shared_ptr<Answer> answer;
    std::uint32_t choice = 0;
    std::uint32_t turn = 0;    ///< Its place among the request's jobs.
    std::vector<Token> begun;  ///< What another worker wrote of it. That joins `tokens` once it no longer leads.
    std::unique_ptr<generation::Sampler> sampler;
    std::uint32_t final_length = 0;  ///< The most positions that it can come to need.
    bool may_fetch = false;          ///< Whether to ask a prefill worker for what is not cached.
    bool has_spare = false;          ///< Whether there is a second to ask, should that one fail.
    bool started = false;            ///< Whether its first token has been sent.
    bool was_poisoned = false;
    generation::Started report;

    // If it reads for another worker.
    std::uint32_t offered = 0;  ///< The positions before this have been offered, or were not asked for.

    /// The KV that is on its way to it. It has this while it is admitted, and sooner if it is fetched ahead.
    struct Intake {
        std::deque<Piece> arriving;  ///< To be loaded, in order, after what is present.
        std::uint64_t fetch = 0;     ///< The hand-off that more pieces are to come from, if not 0.
        std::uint32_t cached = 0;    ///< Positions that came from the prefix cache.
        bool ahead = false;          ///< Whether it began before the seat.
    };
    std::optional<Intake> intake;

    /// What it has while it is admitted. Preemption throws this away.
    struct Seat {
        generation::Sequence sequence = 0;
        std::uint32_t reserved = 0;          ///< Cells of the KV cache set aside for it.
        std::uint32_t present = 0;           ///< Positions in its sequence.
        std::optional<std::uint32_t> saved;  ///< Positions known to be in the prefix cache; nothing once it gave up.
        bool bare = false;                   ///< Whether its recurrent state is yet to come.
        std::vector<Piece> set_aside;        ///< Bare pieces that count as saved, and go in the cache when it does.
        bool streaming = false;              ///< Whether it has a token in every step.
        bool leaving = false;                ///< It is over, and stays only until it is saved.
        /// The prompt's cells, if choices may share them. They count in `reserved`, but only once against the cache.
        std::shared_ptr<const std::uint32_t> trunk;

        /// The cells that come free when it leaves.
        [[nodiscard]] std::uint32_t own_cells() const { return reserved - (trunk.use_count() > 1 ? *trunk : 0); }
        [[nodiscard]] bool has_unsaved() const { return saved && *saved < present; }
        [[nodiscard]] std::uint32_t unsaved() const { return has_unsaved() ? present - *saved : 0; }
    };
    std::optional<Seat> seat;

    [[nodiscard]] bool answers() const { return answer != nullptr; }

    /// Whether the next choice is to branch off from it, once it has the prompt.
    [[nodiscard]] bool leads() const {
        return answers() && turn + 1 == answer->jobs && answer->jobs < answer->request.choices;
    }
    void take_up_begun() { tokens.append_range(std::exchange(begun, {})); }
    [[nodiscard]] bool only_scores() const { return answers() && answer->request.max_tokens == 0; }

    /// The first position whose logits are still needed to score the prompt; prompt_end() if there is none.
    [[nodiscard]] std::uint32_t scored() const { return prompt_end() - (answers() ? answer->unscored : 0); }

    /// The positions to have before decoding. The last token is always computed here and alone, as the first step of
    /// the answer, so that all sampling happens in one place.
    [[nodiscard]] std::uint32_t prompt_end() const {
        return static_cast<std::uint32_t>(tokens.size()) - (answers() ? 1 : 0);
    }

    [[nodiscard]] std::span<const Token> first(std::uint32_t count) const { return std::span(tokens).first(count); }

    /// Positions that are present or arriving.
    [[nodiscard]] std::uint32_t promised() const {
        if (!intake->arriving.empty()) return intake->arriving.back().keep_end;
        return seat ? seat->present : 0;
    }
    [[nodiscard]] bool has_unoffered() const { return !answers() && !seat->leaving && seat->present > offered; }
    [[nodiscard]] bool can_compute() const { return !seat->leaving && intake->fetch == 0 && intake->arriving.empty(); }
};

}  // namespace baton::scheduling
