#include "worker/loaded_model.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/machine.hpp"
#include "model/fingerprint.hpp"

namespace baton::worker {
namespace {

constexpr std::uint64_t mib = 1 << 20;
constexpr std::uint32_t default_context_tokens = 8192;

/// Copying this much in or out of the cache takes about a millisecond, which is how long streams are held up.
constexpr std::uint64_t piece_bytes = 4 * mib;
/// llama.cpp waits for a device after each layer's keys and each layer's values, however few they are.
constexpr std::uint64_t device_piece_bytes = 16 * mib;

Result<scheduling::Capacity> choose_capacity(const ModelSettings& settings, const model::Weights& weights,
                                             const generation::CacheShape& shape) {
    scheduling::Capacity capacity{.parallel = settings.parallel,
                                  .gap_budget_seconds = settings.gap_budget_ms / 1000,
                                  .lease_seconds = settings.hand_off_timeout_seconds,
                                  .shape = shape,
                                  .max_requests = settings.max_requests,
                                  .buffer_tokens = settings.buffer_tokens.value_or(0)};
    capacity.context_tokens = settings.context_tokens.value_or(
        std::min({weights.trained_context(), default_context_tokens, settings.kv_tokens.value_or(UINT32_MAX)}));
    capacity.kv_tokens = settings.kv_tokens.value_or(2 * capacity.context_tokens);
    if (capacity.context_tokens > capacity.kv_tokens) {
        return fail(Errc::invalid_argument, "a request of --ctx-size {} cannot fit in --kv-tokens {}",
                    capacity.context_tokens, capacity.kv_tokens);
    }
    if (capacity.context_tokens > weights.trained_context()) {
        spdlog::warn("--ctx-size {} is more than the {} tokens that the model was trained on", capacity.context_tokens,
                     weights.trained_context());
    }
    // A processor is at full speed from 64 tokens a step, and small chunks let short prompts in sooner.
    capacity.chunk_tokens = settings.chunk_tokens.value_or(weights.devices().empty() ? 64 : 512);
    const std::uint64_t piece = weights.device_layers() > 0 ? device_piece_bytes : piece_bytes;
    capacity.piece_tokens = std::clamp<std::uint64_t>(piece / std::max<std::uint64_t>(shape.token_bytes, 1), 16, 256);
    if (!shape.can_cut) capacity.piece_tokens = std::max(capacity.piece_tokens, capacity.chunk_tokens);
    return capacity;
}

/// Linux grants memory that it lacks, and then kills the process with no message. A device refuses it, with one.
/// Returns what is left beside the weights and a full KV cache.
Result<std::uint64_t> check_memory(const model::Weights& weights, const scheduling::Capacity& capacity,
                                   std::uint64_t available) {
    const std::uint64_t cache =
        capacity.shape.token_bytes * capacity.kv_tokens + capacity.shape.fixed_bytes * capacity.parallel;
    const auto on_host = [&](std::uint64_t bytes) {
        return bytes / weights.layers() * (weights.layers() - weights.device_layers());
    };
    if (const std::uint64_t needed = on_host(weights.bytes() + cache); needed <= available) return available - needed;
    return fail(Errc::exhausted,
                "too little memory: the weights take {} MiB and a KV cache of {} tokens {} MiB, and {} MiB are "
                "available. Lower --kv-tokens and --ctx-size, or use --kv-type q8_0",
                on_host(weights.bytes()) / mib, capacity.kv_tokens, on_host(cache) / mib, available / mib);
}

/// Sizes the KV that lies in host memory beside the model's own cache. Returns what the prefix cache leaves, which a
/// worker that answers uses to fetch ahead, and a prefill worker to hold contexts.
Result<std::uint64_t> share_memory(const ModelSettings& settings, const model::Weights& weights,
                                   scheduling::Capacity& capacity) {
    const std::uint64_t available = machine::available_memory();
    BATON_LET(left, check_memory(weights, capacity, available));
    const std::uint64_t share = std::min(available / 16, 8192 * mib);
    if (!settings.no_prefix_cache) {
        const std::uint64_t wanted = settings.prefix_cache_mib ? *settings.prefix_cache_mib * mib : share;
        capacity.prefix_cache_bytes = std::min(wanted, left);
        if (wanted > left) {
            spdlog::warn("the prefix cache gets the {} MiB of memory that are left, not {} (--prefix-cache-mib)",
                         left / mib, wanted / mib);
        }
    }
    const std::uint64_t spare = left - capacity.prefix_cache_bytes;
    const std::uint64_t for_every_seat =
        capacity.bytes_to_send(capacity.kv_tokens) + capacity.shape.fixed_bytes * (capacity.parallel - 1);
    capacity.ahead_bytes = std::min({spare, share, for_every_seat});
    return spare;
}

Result<std::unique_ptr<model::Projector>> load_projector(const ModelSettings& settings, const model::Weights& weights,
                                                         std::uint32_t threads) {
    if (settings.projector_file.empty()) return nullptr;
    return model::Projector::load(settings.projector_file, weights.model(),
                                  {threads, !weights.devices().empty(), settings.image_tokens});
}

}  // namespace

Result<LoadedModel> load_model(const std::filesystem::path& file, const ModelSettings& settings) {
    model::RunnerOptions options{.threads = settings.threads.value_or(machine::cores()),
                                 .sequences = settings.parallel,
                                 .kv_type = settings.kv_type,
                                 .flash_attention = settings.flash_attention};
    environment::limit_math_threads(options.threads);
    // Drivers start threads, so this cannot wait for them. With no name, mtmd and the model take the same first card.
    if (!settings.devices.names.empty()) environment::set_projector_device(settings.devices.names.front());
    BATON_LET(weights, model::Weights::load(file, settings.devices));
    // The processor then only looks up embeddings, and further threads would spin between steps.
    if (!settings.threads && weights->device_layers() == weights->layers()) options.threads = 1;
    BATON_LET(shape, weights->probe(options));
    BATON_LET(capacity, choose_capacity(settings, *weights, shape));
    BATON_LET(projector, load_projector(settings, *weights, options.threads));
    if (projector) capacity.tile_tokens = projector->tile_tokens();
    BATON_LET(spare_bytes, share_memory(settings, *weights, capacity));
    const std::filesystem::path memos = environment::cache_folder() / "hashes";
    BATON_LET(fingerprint, model::fingerprint(file, options, shape, memos));
    BATON_LET(of_images, model::projector_fingerprint(settings.projector_file, capacity.tile_tokens, memos));
    fingerprint.append_range(of_images);

    // A cached piece is loaded whole even when only its front is wanted.
    options.kv_tokens = capacity.kv_tokens + capacity.piece_tokens;
    options.step_tokens = std::max(capacity.chunk_tokens, scheduling::Speed::large_step_tokens) + capacity.parallel;
    if (projector && projector->looks_ahead())
        options.step_tokens = std::max(options.step_tokens, capacity.tile_tokens);
    options.projector = projector.get();
    BATON_LET(runner, weights->make_runner(options, shape));
    return LoadedModel{std::move(weights), std::move(projector),   std::move(runner),
                       capacity,           std::move(fingerprint), spare_bytes};
}

}  // namespace baton::worker
