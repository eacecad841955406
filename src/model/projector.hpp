#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "model/image_file.hpp"

struct llama_context;
struct llama_model;
struct mtmd_context;
struct mtmd_input_chunks;

namespace baton::model {

struct ProjectorOptions {
    std::uint32_t threads = 1;
    bool use_accelerator = false;
    /// The most tokens for an image, on a model that lets that vary. By default its own choice, up to 1024.
    std::optional<std::uint32_t> image_tokens;
};

/// Makes a model's input out of images, with llama.cpp's mtmd. The model must outlive it.
class Projector {
public:
    static Result<std::unique_ptr<Projector>> load(const std::filesystem::path& path, const llama_model& model,
                                                   const ProjectorOptions& options);

    /// No tile of a layout is larger.
    [[nodiscard]] std::uint32_t tile_tokens() const { return tile_tokens_; }

    /// Whether the tokens of a tile attend to each other both ways, so that it must fit in one step.
    [[nodiscard]] bool looks_ahead() const;

    /// Any thread. It takes as long as scaling such an image, unless the size was seen lately.
    Result<generation::ImageLayout> lay_out(generation::ImageSize size);

    /// Encodes one of an image's tiles, and runs it through the model at its own `position`. The runner's thread.
    Result<> run(llama_context& context, std::int32_t sequence, std::uint32_t position, const generation::Image& image,
                 std::size_t tile);

private:
    using Chunks = std::shared_ptr<mtmd_input_chunks>;

    Projector() = default;
    Result<> open(const std::filesystem::path& path, const llama_model& model, const ProjectorOptions& options);
    [[nodiscard]] Result<Chunks> cut_up(const Pixels& pixels) const;
    [[nodiscard]] Result<generation::ImageLayout> measure(generation::ImageSize size) const;

    std::shared_ptr<mtmd_context> context_;
    std::uint32_t tile_tokens_ = 0;

    std::mutex mutex_;  ///< For `layouts_`.
    std::map<generation::ImageSize, generation::ImageLayout> layouts_;

    /// The image that run() is in the middle of.
    std::string current_file_;
    Chunks current_chunks_;
};

/// For a worker that has none.
Error no_projector();

}  // namespace baton::model
