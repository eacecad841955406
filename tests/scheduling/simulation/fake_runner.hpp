#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "base/clock.hpp"
#include "scheduling/load.hpp"

namespace baton::simulation {

using generation::Range;
using generation::Token;

/// The one right answer to a prompt. Each token depends on every token before it.
std::vector<Token> right_answer(std::span<const Token> prompt, std::uint32_t length, std::uint64_t seed = 0);

/// The log-probabilities of a prompt's tokens, from the second on.
std::vector<float> right_scores(std::span<const Token> prompt);

/// Appends an image of some tiles to a prompt. The first token of every tile is the same, whatever the content.
generation::Image append_image(std::vector<Token>& prompt, Token content, std::span<const std::uint32_t> tile_sizes);

/// About a 135M model on one core.
inline constexpr scheduling::Speed slow_cpu{{0.008, 0.001, 0.002, 1.2e-5}, {0.0035, 0.02, 0.002, 5e-6}};

/// A model whose KV cell is a hash of the tokens up to it, so any wrong, missing or misplaced cell changes the answer.
/// It moves a clock on instead of taking time, and throws if it is used as llama.cpp must not be.
class FakeRunner final : public generation::Runner {
public:
    static constexpr generation::CacheShape shape{.token_bytes = sizeof(std::uint64_t)};
    static constexpr generation::CacheShape windowed{.token_bytes = shape.token_bytes, .can_cut = false};
    static constexpr generation::CacheShape recurrent{1000, shape.token_bytes, false, 1000};
    static constexpr std::array shapes{shape, windowed, recurrent};

    FakeRunner(const scheduling::Capacity& capacity, const scheduling::Speed& speed, Time& clock, std::uint64_t seed);

    Result<> run(std::span<const generation::Slice> slices) override;
    void expect_images(generation::Sequence sequence, generation::Images images) override;
    Result<> run_tile(generation::Sequence sequence, std::uint32_t position) override;
    std::span<const float> logits(std::size_t slice) override { return {&logits_[slice].back(), 1}; }
    std::optional<generation::Generated> score(std::size_t slice, std::size_t index, Token next,
                                               std::uint32_t alternatives) override;
    std::unique_ptr<generation::Sampler> make_sampler(const generation::Request& request) override;
    Result<std::size_t> save(generation::Sequence sequence, Range range, std::span<std::byte> out) override;
    Result<std::size_t> save_bare(generation::Sequence sequence, Range range, std::span<std::byte> out) override;
    Result<> load(generation::Sequence sequence, Range range, std::uint32_t keep_end,
                  std::span<const std::byte> saved) override;
    void fork(generation::Sequence from, generation::Sequence to, std::uint32_t end) override;
    void drop(generation::Sequence sequence) override;
    void wipe() override;

    /// Until the next wipe, all logits are NaN, and what it saves does the same to whoever loads it.
    void poison() { poisoned_ = true; }

    [[nodiscard]] std::uint64_t cells() const { return cells_; }
    [[nodiscard]] std::uint64_t prompt_tokens_computed() const { return prompt_tokens_computed_; }
    [[nodiscard]] double busy_seconds() const { return busy_seconds_; }
    [[nodiscard]] std::uint32_t largest_save() const { return largest_save_; }
    void reset_counts() { prompt_tokens_computed_ = 0, busy_seconds_ = 0; }

private:
    struct Held {
        std::vector<std::uint64_t> cells;
        std::shared_ptr<std::uint32_t> shared;  ///< How many of the first it has in common with others.
        bool bare = false;
        generation::Images images;
    };

    void take_cells(std::size_t count);

    scheduling::Capacity capacity_;
    scheduling::Speed speed_;
    Time& clock_;
    std::minstd_rand random_;
    std::map<generation::Sequence, Held> sequences_;
    std::vector<std::vector<float>> logits_;  ///< For each slice, of the tokens that they were asked for.
    bool poisoned_ = false;
    std::uint64_t cells_ = 0;
    std::uint64_t prompt_tokens_computed_ = 0;
    double busy_seconds_ = 0;
    std::uint32_t largest_save_ = 0;
};

}  // namespace baton::simulation
