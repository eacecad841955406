#include "model/weights.hpp"

#include <llama.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "model/backend.hpp"
#include "model/llama_runner.hpp"

namespace baton::model {

Result<std::unique_ptr<Weights>> Weights::load(const std::filesystem::path& path, const DeviceOptions& options) {
    BATON_LET(devices, choose_devices(options));
    std::unique_ptr<Weights> weights(new Weights(path, devices, options));
    const llama_model* model = weights->model_.get();
    if (model == nullptr) {
        const std::string advice =
            devices.empty() ? "" : std::format(". If it does not fit {}, lower --gpu-layers", device_list(devices));
        return fail(Errc::invalid_argument, "cannot load the model {}: {}. If the file is damaged, fetch it again{}",
                    path.string(), take_backend_errors(), advice);
    }
    if (llama_model_has_encoder(model) || llama_model_is_diffusion(model)) {
        return fail(Errc::invalid_argument, "{} is an encoder or diffusion model; only decoder-only models are served",
                    path.string());
    }
    return weights;
}

Weights::Weights(const std::filesystem::path& path, std::vector<std::string> devices, const DeviceOptions& options)
    : devices_(std::move(devices)), shares_(options.shares), model_(nullptr, llama_model_free) {
    // A null ends the list.
    std::vector<ggml_backend_dev_t> list(devices_.size() + 1);
    std::ranges::transform(devices_, list.begin(), [](auto& name) { return ggml_backend_dev_by_name(name.c_str()); });
    shares_.resize(llama_max_devices());
    llama_model_params params = llama_model_default_params();
    params.devices = list.data();
    params.n_gpu_layers = options.layers ? static_cast<std::int32_t>(*options.layers) : -1;
    params.split_mode = options.split_mode == SplitMode::row ? LLAMA_SPLIT_MODE_ROW : LLAMA_SPLIT_MODE_LAYER;
    params.tensor_split = shares_.data();
    model_.reset(llama_model_load_from_file(path.c_str(), params));
    if (!model_) return;

    if (!devices_.empty()) device_layers_ = std::min(layers(), options.layers.value_or(UINT32_MAX));
    for (generation::Token token = 0; std::cmp_less(token, vocabulary_size()); ++token) {
        if (llama_vocab_is_eog(llama_model_get_vocab(model_.get()), token)) end_tokens_.push_back(token);
    }
}

std::uint32_t Weights::trained_context() const { return llama_model_n_ctx_train(model_.get()); }

std::uint32_t Weights::vocabulary_size() const { return llama_vocab_n_tokens(llama_model_get_vocab(model_.get())); }

std::uint64_t Weights::bytes() const { return llama_model_size(model_.get()); }

std::uint32_t Weights::layers() const { return llama_model_n_layer(model_.get()) + 1; }

std::string Weights::placement() const {
    if (devices_.empty()) return std::string(processor_name);
    std::string text;
    for (const std::string& name : devices_) {
        text += std::format("{} ({}), ", name, ggml_backend_dev_description(ggml_backend_dev_by_name(name.c_str())));
    }
    return text + std::format("{} of {} layers", device_layers_, layers());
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

Result<std::unique_ptr<generation::Runner>> Weights::make_runner(RunnerOptions options,
                                                                 const generation::CacheShape& shape) const {
    options.on_processor = devices_.empty();
    return LlamaRunner::create(*model_, options, shape, end_tokens_);
}

}  // namespace baton::model
