#include "model/projector.hpp"

#include <mtmd-helper.h>

#include <algorithm>

#include "base/error.hpp"
#include "model/backend.hpp"

namespace baton::model {
namespace {

using generation::ImageLayout;
using generation::ImageSize;

/// A prefill worker sets memory aside for eight tiles, and some models would make one of 4096 tokens.
constexpr std::uint32_t usual_image_tokens = 1024;
constexpr std::size_t layouts_kept = 256;

/// Other shapes of image round to a few more tokens, and some models end each row with one.
std::uint32_t with_margin(std::uint32_t tokens) { return tokens + tokens / 8; }

std::uint32_t largest_tile(const ImageLayout& layout) {
    std::uint32_t most = 0;
    for (const generation::Tile& tile : layout.tiles) most = std::max(most, tile.size());
    return most;
}

bool is_tile(const mtmd_input_chunk* chunk) { return mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_IMAGE; }

/// Older builds of llama.cpp take no chunk here.
bool images_look_ahead(auto* context) {
    if constexpr (requires { mtmd_decode_use_non_causal(context); }) {
        return mtmd_decode_use_non_causal(context);
    } else {
        return mtmd_decode_use_non_causal(context, nullptr);
    }
}

const mtmd_input_chunk* find_tile(const mtmd_input_chunks* chunks, std::size_t number) {
    for (std::size_t i = 0; i < mtmd_input_chunks_size(chunks); ++i) {
        const mtmd_input_chunk* chunk = mtmd_input_chunks_get(chunks, i);
        if (is_tile(chunk) && number-- == 0) return chunk;
    }
    return nullptr;
}

}  // namespace

Error no_projector() {
    return {Errc::invalid_argument, "this server reads no images; it was started without --mmproj"};
}

Result<std::unique_ptr<Projector>> Projector::load(const std::filesystem::path& path, const llama_model& model,
                                                   const ProjectorOptions& options) {
    ggml_log_callback log = nullptr;
    void* log_data = nullptr;
    llama_log_get(&log, &log_data);
    mtmd_helper_log_set(log, log_data);

    std::unique_ptr<Projector> projector(new Projector);
    BATON_TRY(projector->open(path, model, options));
    // Asking for that many from the start would raise the count of a model that takes fewer.
    if (!options.image_tokens && projector->tile_tokens_ > with_margin(usual_image_tokens)) {
        BATON_TRY(projector->open(path, model, {options.threads, options.use_accelerator, usual_image_tokens}));
    }
    return projector;
}

Result<> Projector::open(const std::filesystem::path& path, const llama_model& model, const ProjectorOptions& options) {
    mtmd_context_params params = mtmd_context_params_default();
    params.use_gpu = options.use_accelerator;
    params.print_timings = false;
    params.n_threads = static_cast<int>(options.threads);
    if (options.image_tokens) params.image_max_tokens = static_cast<int>(*options.image_tokens);
    context_.reset();
    context_.reset(mtmd_init_from_file(path.c_str(), &model, params), mtmd_free);
    if (!context_) {
        return fail(Errc::invalid_argument, "cannot load {} as this model's projector: {}", path.string(),
                    take_backend_errors());
    }
    if (!mtmd_support_vision(context_.get())) {
        return fail(Errc::invalid_argument, "{} is not a projector for images", path.string());
    }
    BATON_LET(photograph, measure({2048, 1536}));
    tile_tokens_ = with_margin(std::max(largest_tile(photograph), options.image_tokens.value_or(0)));
    return {};
}

bool Projector::looks_ahead() const { return images_look_ahead(context_.get()); }

Result<Projector::Chunks> Projector::cut_up(const Pixels& pixels) const try {
    const mtmd::bitmap bitmap(pixels.size.width, pixels.size.height, pixels.rgb.data());
    const mtmd_bitmap* only = bitmap.ptr.get();
    const mtmd_input_text text{.text = mtmd_default_marker(), .add_special = false, .parse_special = true};
    Chunks chunks(mtmd_input_chunks_init(), mtmd_input_chunks_free);
    if (mtmd_tokenize(context_.get(), chunks.get(), &text, &only, 1) != 0) {
        return fail(Errc::invalid_argument, "the model cannot read the image: {}", take_backend_errors());
    }
    return chunks;
} catch (const std::exception& error) {
    // mtmd throws through its C interface.
    return fail(Errc::invalid_argument, "the model cannot read the image: {}", error.what());
}

Result<ImageLayout> Projector::measure(ImageSize size) const {
    BATON_TRY(check_image_size(size));
    BATON_LET(chunks, cut_up({size, std::vector<std::uint8_t>(std::size_t{3} * size.width * size.height)}));
    ImageLayout layout;
    for (std::size_t i = 0; i < mtmd_input_chunks_size(chunks.get()); ++i) {
        const mtmd_input_chunk* chunk = mtmd_input_chunks_get(chunks.get(), i);
        const auto begin = static_cast<std::uint32_t>(layout.tokens.size());
        std::size_t count = mtmd_input_chunk_get_n_tokens(chunk);
        if (is_tile(chunk)) {
            layout.tokens.resize(begin + count);
            layout.tiles.push_back({begin, static_cast<std::uint32_t>(begin + count),
                                    static_cast<std::uint32_t>(mtmd_input_chunk_get_n_pos(chunk))});
        } else {
            const llama_token* tokens = mtmd_input_chunk_get_tokens_text(chunk, &count);
            layout.tokens.append_range(std::span(tokens, count));
        }
    }
    if (std::ranges::contains(layout.tokens, LLAMA_TOKEN_NULL)) {
        return fail(Errc::invalid_argument, "the projector needs tokens that this model lacks; it is another model's");
    }
    return layout;
}

Result<ImageLayout> Projector::lay_out(ImageSize size) {
    std::unique_lock lock(mutex_);
    if (const auto known = layouts_.find(size); known != layouts_.end()) return known->second;
    lock.unlock();
    BATON_LET(layout, measure(size));
    if (largest_tile(layout) > tile_tokens_) {
        return fail(Errc::invalid_argument, "the image takes {} tokens in one piece, more than --image-tokens allows",
                    largest_tile(layout));
    }
    lock.lock();
    if (layouts_.size() == layouts_kept) layouts_.clear();
    return layouts_[size] = std::move(layout);
}

Result<> Projector::run(llama_context& context, std::int32_t sequence, std::uint32_t position,
                        const generation::Image& image, std::size_t tile) {
    if (!current_chunks_ || current_file_ != image.file) {
        BATON_LET(pixels, decode_image(image.file));
        BATON_LET(chunks, cut_up(pixels));
        current_chunks_ = std::move(chunks);
        current_file_ = image.file;
    }
    const Chunks chunks = tile + 1 == image.tiles.size() ? std::move(current_chunks_) : current_chunks_;
    const mtmd_input_chunk* chunk = find_tile(chunks.get(), tile);
    if (chunk == nullptr || mtmd_input_chunk_get_n_tokens(chunk) != image.tiles[tile].size() ||
        std::cmp_not_equal(mtmd_input_chunk_get_n_pos(chunk), image.tiles[tile].positions)) {
        return fail(Errc::incompatible, "an image does not have the layout that its size promised");
    }
    llama_pos end = 0;
    if (mtmd_encode_chunk(context_.get(), chunk) != 0 ||
        mtmd_helper_decode_image_chunk(context_.get(), &context, chunk, mtmd_get_output_embd(context_.get()),
                                       static_cast<llama_pos>(position), sequence,
                                       static_cast<std::int32_t>(llama_n_batch(&context)), &end) != 0) {
        return fail(Errc::internal, "the model failed on an image: {}", take_backend_errors());
    }
    llama_synchronize(&context);
    return {};
}

}  // namespace baton::model
