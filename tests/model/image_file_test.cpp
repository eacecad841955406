#include "model/image_file.hpp"

#include <gmock/gmock.h>
#include <png.h>
#include <turbojpeg.h>
#include <webp/encode.h>

#include <random>

namespace baton::model {
namespace {

using generation::ImageSize;
using ::testing::HasSubstr;

/// Red on the left, and on the right a blue that is transparent where the format allows.
std::vector<std::uint8_t> rgba_flag(ImageSize size) {
    std::vector<std::uint8_t> rgba;
    for (std::uint32_t i = 0; i < size.width * size.height; ++i) {
        rgba.append_range(i % size.width < size.width / 2 ? std::array<std::uint8_t, 4>{255, 0, 0, 255}
                                                          : std::array<std::uint8_t, 4>{0, 0, 255, 0});
    }
    return rgba;
}

std::string png_of(ImageSize size) {
    png_image png{.version = PNG_IMAGE_VERSION, .width = size.width, .height = size.height, .format = PNG_FORMAT_RGBA};
    std::string file(PNG_IMAGE_PNG_SIZE_MAX(png), '\0');
    png_alloc_size_t length = file.size();
    png_image_write_to_memory(&png, file.data(), &length, 0, rgba_flag(size).data(), 0, nullptr);
    return file.substr(0, length);
}

std::string compress(ImageSize size, const std::vector<std::uint8_t>& rgba) {
    const std::unique_ptr<void, void (*)(void*)> jpeg(tj3Init(TJINIT_COMPRESS), tj3Destroy);
    tj3Set(jpeg.get(), TJPARAM_QUALITY, 95);
    tj3Set(jpeg.get(), TJPARAM_SUBSAMP, TJSAMP_420);
    unsigned char* bytes = nullptr;
    std::size_t length = 0;
    tj3Compress8(jpeg.get(), rgba.data(), size.width, 0, size.height, TJPF_RGBA, &bytes, &length);
    const std::unique_ptr<void, void (*)(void*)> owner(bytes, tj3Free);
    return {bytes, bytes + length};
}

std::string jpeg_of(ImageSize size) { return compress(size, rgba_flag(size)); }

/// Puts an EXIF segment with that one tag at `offset`.
std::string oriented(std::string jpeg, char orientation, bool big_endian = true, std::size_t offset = 2) {
    using namespace std::string_literals;
    const std::string tiff = big_endian ? "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation
                                        : "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + orientation + '\0';
    return jpeg.insert(offset, "\xFF\xE1\0\x22"s + "Exif\0\0"s + tiff + std::string(6, '\0'));
}

std::string webp_of(ImageSize size) {
    std::uint8_t* bytes = nullptr;
    const auto length = WebPEncodeLosslessRGBA(rgba_flag(size).data(), size.width, size.height, 4 * size.width, &bytes);
    const std::unique_ptr<void, void (*)(void*)> owner(bytes, WebPFree);
    return {bytes, bytes + length};
}

constexpr std::array encoders{png_of, jpeg_of, webp_of};

TEST(ImageFile, EachFormatGivesItsPixels) {
    for (const auto encode : encoders) {
        const std::string file = encode({64, 16});
        EXPECT_EQ(read_image_size(file).value(), ImageSize(64, 16));
        const Pixels pixels = decode_image(file).value();
        ASSERT_EQ(pixels.rgb.size(), 3 * 64 * 16);
        const int behind = encode == jpeg_of ? 0 : 255;
        const std::array expected{255, 0, 0, behind, behind, 255};
        for (std::size_t i = 0; i < 3; ++i) {
            EXPECT_NEAR(pixels.rgb[i], expected[i], 3);
            EXPECT_NEAR(pixels.rgb[pixels.rgb.size() - 3 + i], expected[3 + i], 3);
        }
    }
}

TEST(ImageFile, AJpegIsTurnedAsItsExifSays) {
    // The quarters are the greys 0 and 1 above 2 and 3, in steps of 80.
    std::vector<std::uint8_t> rgba;
    for (int i = 0; i < 64 * 32; ++i) rgba.insert(rgba.end(), 4, 80 * (i % 64 / 32 + 2 * (i / 64 / 16)));
    const std::string stored = compress({64, 32}, rgba);
    constexpr std::size_t after_jfif = 20;
    const std::array corners{"0123", "0123", "1032", "3210", "2301", "0213", "2031", "3120", "1302", "0123"};
    for (char tag = 0; tag < 10; ++tag) {
        for (const std::string& file : {oriented(stored, tag), oriented(stored, tag, false, after_jfif)}) {
            const Pixels pixels = decode_image(file).value();
            EXPECT_EQ(pixels.size, tag >= 5 && tag <= 8 ? ImageSize(32, 64) : ImageSize(64, 32));
            EXPECT_EQ(read_image_size(file).value(), pixels.size);
            std::string seen;
            for (const std::size_t at : {0U, pixels.size.width - 1, 64 * 32 - pixels.size.width, 64U * 32 - 1}) {
                seen += std::to_string((pixels.rgb.at(3 * at) + 40) / 80);
            }
            EXPECT_EQ(seen, corners.at(tag)) << int{tag};
        }
    }
}

TEST(ImageFile, ASizePastTheLimitsIsRefusedFromTheHeader) {
    for (const auto encode : encoders) {
        EXPECT_THAT(read_image_size(encode({8193, 90})).error().message, HasSubstr("8193 by 90"));
        EXPECT_THAT(decode_image(encode({1, 101})).error().message, HasSubstr("1 by 101"));
    }
    EXPECT_TRUE(check_image_size({8192, 4096}));
    EXPECT_FALSE(check_image_size({8192, 4097}));
    EXPECT_FALSE(check_image_size({0, 0}));
    EXPECT_THAT(read_image_size("GIF89a").error().message, HasSubstr("not a PNG, JPEG or WebP"));
}

TEST(ImageFile, ADamagedFileIsRefusedOrHasTheSizeThatItsHeaderSays) {
    std::mt19937 random(1);
    constexpr ImageSize stored{40, 24};
    for (const std::string& whole : {png_of(stored), jpeg_of(stored), oriented(jpeg_of(stored), 6), webp_of(stored)}) {
        EXPECT_FALSE(decode_image(whole.substr(0, whole.size() * 2 / 3)));
        for (int round = 0; round < 200; ++round) {
            std::string file = whole;
            file[random() % file.size()] = static_cast<char>(random());
            const auto pixels = decode_image(file);
            if (!pixels) {
                EXPECT_EQ(pixels.error().code, Errc::invalid_argument);
                continue;
            }
            const ImageSize size = read_image_size(file).value();
            EXPECT_EQ(pixels->rgb.size(), 3 * size.width * size.height);
        }
    }
}

}  // namespace
}  // namespace baton::model
