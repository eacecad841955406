#include "model/llama_runner.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "model/backend.hpp"
#include "model/passes.hpp"
#include "model/projector.hpp"
#include "model/sampler.hpp"

namespace baton::model {
namespace {

constexpr llama_state_seq_flags state_only = LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY;

Result<ggml_type> kv_type_named(std::string_view name) {
    for (const ggml_type type : {GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
        if (name == ggml_type_name(type)) return type;
    }
    return fail(Errc::invalid_argument, "the KV cache cannot be kept as {}; use f16, q8_0 or q4_0", name);
}

}  // namespace

Result<std::unique_ptr<LlamaRunner>> LlamaRunner::create(llama_model& model, const RunnerOptions& options,
                                                         const generation::CacheShape& shape,
                                                         std::span<const generation::Token> end_tokens) {
    BATON_LET(kv_type, kv_type_named(options.kv_type));
    llama_context_params params = llama_context_default_params();
    params.n_ctx = options.kv_tokens;
    params.n_batch = params.n_ubatch = options.step_tokens;
    params.n_seq_max = options.sequences + 1;
    params.n_threads = params.n_threads_batch = static_cast<std::int32_t>(options.threads);
    params.type_k = params.type_v = kv_type;
    // Never "auto": it decides the layout of saved state, and two machines could decide differently.
    params.flash_attn_type = options.flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    params.kv_unified = true;  // Copying part of a sequence aborts without it.
    params.swa_full = true;    // So that one count of cells holds for every layer.
    params.no_perf = true;
    llama_context_ptr context(llama_init_from_model(&model, params));
    if (!context) {
        return fail(Errc::exhausted, "cannot make a {} KV cache of {} tokens: {}", options.kv_type, options.kv_tokens,
                    take_backend_errors());
    }
    if (llama_get_memory(context.get()) == nullptr) {
        return fail(Errc::invalid_argument, "the model has no KV cache, so it does not generate text");
    }
    return std::unique_ptr<LlamaRunner>(new LlamaRunner(std::move(context), options, shape, end_tokens));
}

LlamaRunner::LlamaRunner(llama_context_ptr context, const RunnerOptions& options, const generation::CacheShape& shape,
                         std::span<const generation::Token> end_tokens)
    : context_(std::move(context)),
      memory_(llama_get_memory(context_.get())),
      shape_(shape),
      end_tokens_(end_tokens),
      projector_(options.projector),
      tiles_attention_(options.on_processor && options.flash_attention && options.kv_type == "f16" &&
                       shape.token_bytes > 0),
      spare_(static_cast<llama_seq_id>(options.sequences)),
      images_(options.sequences + 1),
      no_state_(llama_state_seq_get_size_ext(context_.get(), spare_, state_only)),
      batch_(llama_batch_init(static_cast<std::int32_t>(options.step_tokens), 0, 1)) {
    llama_state_seq_get_data_ext(context_.get(), no_state_.data(), no_state_.size(), spare_, state_only);
}

LlamaRunner::~LlamaRunner() { llama_batch_free(batch_); }

Result<> LlamaRunner::run(std::span<const generation::Slice> slices) {
    first_rows_.assign(1, 0);
    for (const generation::Slice& slice : slices) {
        first_rows_.push_back(first_rows_.back() + static_cast<std::int32_t>(slice.tokens.size()));
    }
    earlier_logits_.clear();
    const auto width = static_cast<std::uint32_t>(llama_model_n_embd(llama_get_model(context_.get())));
    for (const std::size_t streams : tiles_attention_ ? early_passes(slices, width) : std::vector<std::size_t>()) {
        BATON_TRY(run_pass(slices.first(streams)));
        earlier_logits_.append_range(std::span(llama_get_logits(context_.get()), streams * vocabulary_size()));
        slices = slices.subspan(streams);
    }
    return run_pass(slices);
}

Result<> LlamaRunner::run_pass(std::span<const generation::Slice> slices) {
    batch_.n_tokens = 0;
    for (const generation::Slice& slice : slices) {
        check(batch_.n_tokens + slice.tokens.size() <= llama_n_batch(context_.get()), "a step fits the batch");
        const std::uint32_t position = images_[slice.sequence].model_position(slice.position);
        for (std::size_t i = 0; i < slice.tokens.size(); ++i) {
            const std::int32_t row = batch_.n_tokens++;
            batch_.token[row] = slice.tokens[i];
            batch_.pos[row] = static_cast<llama_pos>(position + i);
            batch_.n_seq_id[row] = 1;
            batch_.seq_id[row][0] = static_cast<llama_seq_id>(slice.sequence);
            batch_.logits[row] =
                static_cast<std::int8_t>(slice.wants_scores || (slice.wants_logits && i + 1 == slice.tokens.size()));
        }
    }
    if (const std::int32_t status = llama_decode(context_.get(), batch_); status != 0) {
        return fail(Errc::internal, "the model failed a step with status {}: {}", status, take_backend_errors());
    }
    llama_synchronize(context_.get());
    return {};
}

void LlamaRunner::expect_images(Sequence sequence, generation::Images images) { images_[sequence] = std::move(images); }

Result<> LlamaRunner::run_tile(Sequence sequence, std::uint32_t position) {
    const generation::Images& images = images_[sequence];
    for (const generation::Image& image : images.all()) {
        const auto tile = std::ranges::find(image.tiles, position, &generation::Tile::begin);
        if (tile == image.tiles.end() || projector_ == nullptr) continue;
        return projector_->run(*context_, static_cast<llama_seq_id>(sequence), images.model_position(position), image,
                               tile - image.tiles.begin());
    }
    return fail(Errc::internal, "no image can be read at position {}", position);
}

std::size_t LlamaRunner::vocabulary_size() const {
    return llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context_.get())));
}

std::span<const float> LlamaRunner::logits_of_row(std::int32_t row) {
    const std::size_t size = vocabulary_size();
    const auto earlier_rows = static_cast<std::int32_t>(earlier_logits_.size() / size);
    if (row < earlier_rows) return std::span(earlier_logits_).subspan(row * size, size);
    return {llama_get_logits_ith(context_.get(), row - earlier_rows), size};
}

std::span<const float> LlamaRunner::logits(std::size_t slice) { return logits_of_row(first_rows_[slice + 1] - 1); }

std::optional<generation::Generated> LlamaRunner::score(std::size_t slice, std::size_t index, generation::Token next,
                                                        std::uint32_t alternatives) {
    const auto logits = logits_of_row(first_rows_[slice] + static_cast<std::int32_t>(index));
    if (!std::ranges::all_of(logits, [](float logit) { return logit < INFINITY; })) return std::nullopt;
    generation::Generated scored{.token = next};
    add_logprobs(scored, logits, alternatives);
    return scored;
}

Result<std::shared_ptr<const void>> LlamaRunner::prepare_grammar(const std::string& grammar) {
    return grammars_.compile(grammar);
}

std::unique_ptr<generation::Sampler> LlamaRunner::make_sampler(const generation::Request& request) {
    auto grammar = request.grammar.empty() ? nullptr : grammars_.compile(request.grammar).value_or(nullptr);
    return model::make_sampler(request, end_tokens_, std::move(grammar));
}

std::size_t LlamaRunner::saved_size(Sequence sequence) {
    return llama_state_seq_get_size(context_.get(), static_cast<llama_seq_id>(sequence));
}

std::size_t LlamaRunner::state_size(Sequence sequence) {
    return llama_state_seq_get_size_ext(context_.get(), static_cast<llama_seq_id>(sequence), state_only) -
           no_state_.size();
}

/// Recurrent state goes along whatever the range, and is copied when either sequence moves on.
void LlamaRunner::share(Sequence from, Sequence to, Range range, const generation::Images& images) {
    llama_memory_seq_cp(memory_, static_cast<llama_seq_id>(from), static_cast<llama_seq_id>(to),
                        static_cast<llama_pos>(images.model_position(range.begin)),
                        static_cast<llama_pos>(images.model_position(range.end)));
}

Result<std::size_t> LlamaRunner::save(Sequence sequence, Range range, std::span<std::byte> out) {
    share(sequence, spare_, range, images_[sequence]);
    return save_spare(out);
}

/// llama.cpp has a flag for the state alone, and none for the rest. But loading an empty state takes the spare's away.
Result<std::size_t> LlamaRunner::save_bare(Sequence sequence, Range range, std::span<std::byte> out) {
    share(sequence, spare_, range, images_[sequence]);
    if (llama_state_seq_set_data_ext(context_.get(), no_state_.data(), no_state_.size(), spare_, state_only) == 0) {
        drop(spare_);
        return fail(Errc::internal, "cannot leave out the recurrent state: {}", take_backend_errors());
    }
    return save_spare(out);
}

Result<std::size_t> LlamaRunner::save_spare(std::span<std::byte> out) {
    const std::size_t bytes =
        llama_state_seq_get_data(context_.get(), reinterpret_cast<std::uint8_t*>(out.data()), out.size(), spare_);
    drop(spare_);
    if (bytes == 0) return fail(Errc::internal, "cannot save the KV cache: {}", take_backend_errors());
    return bytes;
}

/// llama.cpp loads any range without complaint, so what came is checked against what was promised.
Result<> LlamaRunner::load_spare(Range range, std::uint32_t keep_end, std::span<const std::byte> saved,
                                 const generation::Images& images) {
    const auto wrong = [&] {
        return fail(Errc::protocol, "a chunk of {} bytes does not hold positions {} to {}", saved.size(), range.begin,
                    range.end);
    };
    const bool bare = shape_.is_bare(range, saved.size());
    // Only a sliding window leaves cells out.
    if (shape_.can_offer_late() && !bare && saved.size() != shape_.bytes_for(range.size())) return wrong();
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(saved.data());
    if (llama_state_seq_set_data(context_.get(), bytes, saved.size(), spare_) != saved.size()) {
        return fail(Errc::incompatible, "cannot load a chunk of the KV cache: {}", take_backend_errors());
    }

    // A hybrid tells only the positions that both its parts have: the last with its state, and the first without.
    const bool tells_first = shape_.can_cut || (bare && shape_.token_bytes > 0);
    const llama_pos first = llama_memory_seq_pos_min(memory_, spare_);
    if (tells_first && std::cmp_not_equal(first, images.model_position(range.begin))) return wrong();
    // Past `keep_end` it is another prompt's, whose images are not known.
    if (bare || keep_end < range.end) return {};
    // With M-RoPE, all cells of a tile have its first position.
    const llama_pos last = llama_memory_seq_pos_max(memory_, spare_);
    if (std::cmp_less(last, images.model_position(images.edge_before(range.end - 1))) ||
        std::cmp_greater_equal(last, images.model_position(range.end))) {
        return wrong();
    }
    return {};
}

Result<> LlamaRunner::load(Sequence sequence, Range range, std::uint32_t keep_end, std::span<const std::byte> saved) {
    auto loaded = load_spare(range, keep_end, saved, images_[sequence]);
    if (loaded) share(spare_, sequence, {range.begin, keep_end}, images_[sequence]);
    // Also after a failure, which can leave cells behind.
    drop(spare_);
    return loaded;
}

void LlamaRunner::fork(Sequence from, Sequence to, std::uint32_t end) { share(from, to, {0, end}, images_[from]); }

void LlamaRunner::drop(Sequence sequence) {
    llama_memory_seq_rm(memory_, static_cast<llama_seq_id>(sequence), -1, -1);
    images_[sequence] = {};
}

void LlamaRunner::wipe() {
    llama_memory_clear(memory_, true);
    std::ranges::fill(images_, generation::Images());
}

}  // namespace baton::model
