#pragma once

#include <llama-cpp.h>

#include <memory>
#include <vector>

#include "model/grammar.hpp"
#include "model/weights.hpp"

namespace baton::model {

/// A Runner on llama.cpp. Ranges go in and out through a spare sequence, since llama.cpp saves only whole ones.
/// A Runner's positions count cells. llama.cpp's are those of RoPE, which can fall behind at an image.
class LlamaRunner final : public generation::Runner {
public:
    using Sequence = generation::Sequence;
    using Range = generation::Range;

    static Result<std::unique_ptr<LlamaRunner>> create(llama_model& model, const RunnerOptions& options,
                                                       const generation::CacheShape& shape,
                                                       std::span<const generation::Token> end_tokens);
    LlamaRunner(const LlamaRunner&) = delete;
    LlamaRunner& operator=(const LlamaRunner&) = delete;
    ~LlamaRunner() override;

    Result<> run(std::span<const generation::Slice> slices) override;
    void expect_images(Sequence sequence, generation::Images images) override;
    Result<> run_tile(Sequence sequence, std::uint32_t position) override;
    std::span<const float> logits(std::size_t slice) override;
    std::optional<generation::Generated> score(std::size_t slice, std::size_t index, generation::Token next,
                                               std::uint32_t alternatives) override;
    Result<std::shared_ptr<const void>> prepare_grammar(const std::string& grammar) override;
    std::unique_ptr<generation::Sampler> make_sampler(const generation::Request& request) override;
    Result<std::size_t> save(Sequence sequence, Range range, std::span<std::byte> out) override;
    Result<std::size_t> save_bare(Sequence sequence, Range range, std::span<std::byte> out) override;
    Result<> load(Sequence sequence, Range range, std::uint32_t keep_end, std::span<const std::byte> saved) override;
    void fork(Sequence from, Sequence to, std::uint32_t end) override;
    void drop(Sequence sequence) override;
    void wipe() override;

    /// Of a whole sequence.
    std::size_t saved_size(Sequence sequence);
    /// How much of that is recurrent state.
    std::size_t state_size(Sequence sequence);

private:
    LlamaRunner(llama_context_ptr context, const RunnerOptions& options, const generation::CacheShape& shape,
                std::span<const generation::Token> end_tokens);
    Result<> run_pass(std::span<const generation::Slice> slices);
    [[nodiscard]] std::size_t vocabulary_size() const;
    std::span<const float> logits_of_row(std::int32_t row);
    void share(Sequence from, Sequence to, Range range, const generation::Images& images);
    Result<std::size_t> save_spare(std::span<std::byte> out);
    Result<> load_spare(Range range, std::uint32_t keep_end, std::span<const std::byte> saved,
                        const generation::Images& images);

    llama_context_ptr context_;
    llama_memory_t memory_;
    generation::CacheShape shape_;
    std::span<const generation::Token> end_tokens_;
    Grammars grammars_{llama_model_get_vocab(llama_get_model(context_.get()))};
    Projector* projector_;
    bool tiles_attention_;  ///< As passes.hpp describes.
    llama_seq_id spare_;
    std::vector<generation::Images> images_;  ///< For each sequence.
    std::vector<std::uint8_t> no_state_;      ///< The saved recurrent state of an empty sequence.
    llama_batch batch_;
    std::vector<std::int32_t> first_rows_;  ///< In the step, for each slice and for the end.
    std::vector<float> earlier_logits_;     ///< Of the step's passes before the last, which overwrote them.
};

}  // namespace baton::model
