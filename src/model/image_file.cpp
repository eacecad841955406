#include "model/image_file.hpp"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>
#include <webp/decode.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.hpp"

namespace baton::model {
namespace {

/// A progressive JPEG with thousands of scans takes minutes to decode. Real ones have about ten.
constexpr int max_jpeg_scans = 64;
constexpr std::uint8_t white = 255;

using Bytes = std::span<const std::uint8_t>;

enum class Wanted : std::uint8_t { size, pixels };

std::unexpected<Error> damaged(std::string_view format, std::string_view cause) {
    return fail(Errc::invalid_argument, "the image is a damaged or unsupported {}: {}", format, cause);
}

/// No memory is taken before the size has passed.
Result<Pixels> make_canvas(std::uint32_t width, std::uint32_t height, Wanted wanted) {
    BATON_TRY(check_image_size({width, height}));
    return Pixels{{width, height}, std::vector(wanted == Wanted::pixels ? std::size_t{3} * width * height : 0, white)};
}

Result<Pixels> read_png(Bytes file, Wanted wanted) {
    png_image png{.version = PNG_IMAGE_VERSION};
    const std::unique_ptr<png_image, void (*)(png_image*)> closer(&png, png_image_free);
    if (png_image_begin_read_from_memory(&png, file.data(), file.size()) == 0) return damaged("PNG", png.message);
    BATON_LET(pixels, make_canvas(png.width, png.height, wanted));
    png.format = PNG_FORMAT_RGB;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    if (wanted == Wanted::pixels && png_image_finish_read(&png, nullptr, pixels.rgb.data(), 0, nullptr) == 0) {
        return damaged("PNG", png.message);
    }
    return std::move(pixels);
}

/// What to do to stored pixels to have them upright: the mirrors first.
struct Orientation {
    bool mirror_x = false;
    bool mirror_y = false;
    bool transpose = false;
};

/// As in viewers, a tag that is missing or damaged leaves the image as it is stored.
Orientation exif_orientation(Bytes jpeg) {
    static constexpr auto from_2_to_8 = std::to_array<Orientation>({{true, false, false},
                                                                    {true, true, false},
                                                                    {false, true, false},
                                                                    {false, false, true},
                                                                    {false, true, true},
                                                                    {true, true, true},
                                                                    {true, false, true}});
    const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(exif_data_new_from_data(jpeg.data(), jpeg.size()),
                                                              exif_data_unref);
    const ExifEntry* tag = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    if (tag == nullptr || tag->format != EXIF_FORMAT_SHORT || tag->size < sizeof(ExifShort)) return {};
    const ExifShort value = exif_get_short(tag->data, exif_data_get_byte_order(exif.get()));
    return value >= 2 && value <= 8 ? from_2_to_8[value - 2] : Orientation{};
}

/// Also for a size with no pixels.
Pixels upright(Pixels stored, Orientation turn) {
    if (!turn.mirror_x && !turn.mirror_y && !turn.transpose) return stored;
    const auto [width, height] = stored.size;
    Pixels shown{turn.transpose ? generation::ImageSize{height, width} : stored.size,
                 std::vector<std::uint8_t>(stored.rgb.size())};
    for (std::uint32_t i = 0; i < stored.rgb.size() / 3; ++i) {
        const std::size_t x = turn.mirror_x ? width - 1 - i % width : i % width;
        const std::size_t y = turn.mirror_y ? height - 1 - i / width : i / width;
        std::copy_n(&stored.rgb[std::size_t{3} * i], 3,
                    &shown.rgb[3 * (turn.transpose ? x * height + y : y * width + x)]);
    }
    return shown;
}

Result<Pixels> read_jpeg(Bytes file, Wanted wanted) {
    const std::unique_ptr<void, void (*)(void*)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
    void* jpeg = owner.get();
    tj3Set(jpeg, TJPARAM_SCANLIMIT, max_jpeg_scans);
    if (tj3DecompressHeader(jpeg, file.data(), file.size()) != 0) return damaged("JPEG", tj3GetErrorStr(jpeg));
    BATON_LET(pixels, make_canvas(tj3Get(jpeg, TJPARAM_JPEGWIDTH), tj3Get(jpeg, TJPARAM_JPEGHEIGHT), wanted));
    if (wanted == Wanted::pixels &&
        tj3Decompress8(jpeg, file.data(), file.size(), pixels.rgb.data(), 0, TJPF_RGB) != 0) {
        return damaged("JPEG", tj3GetErrorStr(jpeg));
    }
    return upright(std::move(pixels), exif_orientation(file));
}

Result<Pixels> read_webp(Bytes file, Wanted wanted) {
    int width = 0;
    int height = 0;
    if (WebPGetInfo(file.data(), file.size(), &width, &height) == 0) return damaged("WebP", "its header is wrong");
    BATON_LET(pixels, make_canvas(width, height, wanted));
    if (wanted == Wanted::size) return std::move(pixels);
    std::vector<std::uint8_t> rgba(pixels.rgb.size() / 3 * 4);
    if (WebPDecodeRGBAInto(file.data(), file.size(), rgba.data(), rgba.size(), 4 * width) == nullptr) {
        return damaged("WebP", "it is cut short, wrong or animated");
    }
    for (std::size_t i = 0; i < pixels.rgb.size(); ++i) {
        const std::uint8_t* pixel = &rgba[i / 3 * 4];
        pixels.rgb[i] -= (white - pixel[i % 3]) * pixel[3] / white;
    }
    return std::move(pixels);
}

Result<Pixels> read(std::string_view file, Wanted wanted) {
    const Bytes bytes(reinterpret_cast<const std::uint8_t*>(file.data()), file.size());
    if (file.starts_with("\x89PNG")) return read_png(bytes, wanted);
    if (file.starts_with("\xFF\xD8")) return read_jpeg(bytes, wanted);
    if (file.starts_with("RIFF")) return read_webp(bytes, wanted);
    return fail(Errc::invalid_argument, "the image is not a PNG, JPEG or WebP file");
}

}  // namespace

Result<> check_image_size(generation::ImageSize size) {
    const auto [shorter, longer] = std::minmax(size.width, size.height);
    if (shorter > 0 && longer <= max_image_side && shorter * longer <= max_image_pixels &&
        longer <= max_image_aspect * shorter) {
        return {};
    }
    return fail(Errc::invalid_argument,
                "the image has {} by {} pixels; the limits are {} on a side, {} in all, and sides of {} to 1",
                size.width, size.height, max_image_side, max_image_pixels, max_image_aspect);
}

Result<generation::ImageSize> read_image_size(std::string_view file) {
    return read(file, Wanted::size).transform([](const Pixels& pixels) { return pixels.size; });
}

Result<Pixels> decode_image(std::string_view file) { return read(file, Wanted::pixels); }

}  // namespace baton::model
