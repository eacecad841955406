#include "model/weights.hpp"

#include <llama.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "model/backend.hpp"
#include "model/llama_runner.hpp"

namespace baton::model {

Result<std::unique_ptr<Weights>> Weights::load(const std::filesystem::path& path) {
    start_backend();
    llama_model* model = llama_model_load_from_file(path.c_str(), llama_model_default_params());
    if (model == nullptr) {
        return fail(Errc::invalid_argument, "cannot load the model {}: {}. If the file is damaged, fetch it again",
                    path.string(), take_backend_errors());
    }
    std::unique_ptr<Weights> weights(new Weights(model));
    if (llama_model_has_encoder(model) || llama_model_is_diffusion(model)) {
        return fail(Errc::invalid_argument, "{} is an encoder or diffusion model; only decoder-only models are served",
                    path.string());
    }
    return weights;
}

Weights::Weights(llama_model* model) : model_(model, llama_model_free) {
    for (generation::Token token = 0; std::cmp_less(token, vocabulary_size()); ++token) {
        if (llama_vocab_is_eog(llama_model_get_vocab(model), token)) end_tokens_.push_back(token);
    }
}

std::uint32_t Weights::trained_context() const { return llama_model_n_ctx_train(model_.get()); }

std::uint32_t Weights::vocabulary_size() const { return llama_vocab_n_tokens(llama_model_get_vocab(model_.get())); }

std::uint64_t Weights::bytes() const { return llama_model_size(model_.get()); }

bool Weights::has_accelerator() {
    return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) != nullptr ||
           ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU) != nullptr;
}

Result<generation::CacheShape> Weights::probe(RunnerOptions options) const {
    options.kv_tokens = 256;
    options.sequences = 1;
    options.step_tokens = 8;
    BATON_LET(runner, LlamaRunner::create(*model_, options, {}, end_tokens_));
    std::array<std::size_t, 2> bytes{};
    for (std::uint32_t position = 0; position < bytes.size(); ++position) {
        const generation::Token token = 0;
        const generation::Slice slice{0, position, {&token, 1}, true};
        BATON_TRY(runner->run({&slice, 1}));
        if (std::ranges::any_of(runner->logits(0), [](float logit) { return std::isnan(logit); })) {
            return fail(Errc::invalid_argument,
                        "the model's logits are not finite; its file is damaged, so fetch it again");
        }
        bytes[position] = runner->saved_size(0);
    }
    const bool recurrent = llama_model_is_recurrent(model_.get()) || llama_model_is_hybrid(model_.get());
    const bool windowed = llama_model_n_swa(model_.get()) > 0;
    // To llama.cpp a sliding window is part of the state, so a model with both cannot leave the state out.
    return generation::CacheShape{2 * bytes[0] - bytes[1], bytes[1] - bytes[0], !recurrent && !windowed,
                                  recurrent && !windowed ? runner->state_size(0) : 0};
}

Result<std::unique_ptr<generation::Runner>> Weights::make_runner(const RunnerOptions& options,
                                                                 const generation::CacheShape& shape) const {
    return LlamaRunner::create(*model_, options, shape, end_tokens_);
}

}  // namespace baton::model
