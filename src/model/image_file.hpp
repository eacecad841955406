#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "baton/result.hpp"
#include "generation/image.hpp"

/// PNG, JPEG and WebP files, from strangers. Every failure is Errc::invalid_argument. Any thread.
/// Sizes and pixels are those of a JPEG once it is turned as its EXIF orientation says.
namespace baton::model {

inline constexpr std::uint32_t max_image_side = 8192;
inline constexpr std::uint32_t max_image_pixels = 1 << 25;
inline constexpr std::uint32_t max_image_aspect = 100;

struct Pixels {
    generation::ImageSize size;
    std::vector<std::uint8_t> rgb;  ///< Row by row from the top.
};

/// Checks a size against the limits above.
Result<> check_image_size(generation::ImageSize size);

/// Reads only the header, and checks the size.
Result<generation::ImageSize> read_image_size(std::string_view file);

/// What is transparent becomes white.
Result<Pixels> decode_image(std::string_view file);

}  // namespace baton::model
