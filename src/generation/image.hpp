#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton::generation {

/// Tokens [begin, end) of a prompt, which stand for what the model's projector makes of all or part of an image. They
/// are negative, and drawn from a hash of the image. A tile is never cut: it is computed, sent and reused whole.
struct Tile {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::uint32_t positions = 0;  ///< How far it moves the model's RoPE on. With M-RoPE, that is less than its size.

    [[nodiscard]] std::uint32_t size() const { return end - begin; }
};

struct Image {
    std::string file;  ///< PNG, JPEG or WebP.
    std::vector<Tile> tiles;
};

struct ImageSize {
    std::uint32_t width = 0;
    std::uint32_t height = 0;

    auto operator<=>(const ImageSize&) const = default;
};

/// What takes the place of any image of some size in a prompt: its tiles, and the model's markup around them.
struct ImageLayout {
    std::vector<std::int32_t> tokens;  ///< Those of tiles are 0.
    std::vector<Tile> tiles;
};

/// Only a projector knows a layout. This blocks, so any thread but the I/O thread.
using LayOutImage = std::function<Result<ImageLayout>(ImageSize)>;

/// The images of one prompt, in order. Copies share them. An *edge* is a place in the prompt that is not inside a tile.
class Images {
public:
    Images() = default;
    explicit Images(std::vector<Image> images) {
        if (!images.empty()) images_ = std::make_shared<const std::vector<Image>>(std::move(images));
    }

    [[nodiscard]] std::span<const Image> all() const { return images_ ? *images_ : std::span<const Image>(); }

    /// The tile that holds token `at`, or else the next one, or null.
    [[nodiscard]] const Tile* tile_from(std::uint32_t at) const {
        for (const Image& image : all()) {
            for (const Tile& tile : image.tiles) {
                if (tile.end > at) return &tile;
            }
        }
        return nullptr;
    }

    /// The last edge up to `at`.
    [[nodiscard]] std::uint32_t edge_before(std::uint32_t at) const {
        const Tile* tile = tile_from(at);
        return tile != nullptr && tile->begin < at ? tile->begin : at;
    }

    /// Where a piece from the edge `begin` ends: as near before `wanted` as can be, or after one whole tile.
    [[nodiscard]] std::uint32_t piece_end(std::uint32_t begin, std::uint32_t wanted) const {
        const std::uint32_t edge = edge_before(wanted);
        return edge > begin || edge == wanted ? edge : tile_from(begin)->end;
    }

    /// The model's own position at an edge.
    [[nodiscard]] std::uint32_t model_position(std::uint32_t edge) const {
        std::uint32_t position = edge;
        for (const Image& image : all()) {
            for (const Tile& tile : image.tiles) position -= tile.end <= edge ? tile.size() - tile.positions : 0;
        }
        return position;
    }

private:
    std::shared_ptr<const std::vector<Image>> images_;
};

}  // namespace baton::generation
