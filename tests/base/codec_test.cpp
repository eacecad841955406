#include "base/codec.hpp"

#include <gtest/gtest.h>

#include <random>

namespace baton {
namespace {

using namespace std::string_view_literals;

struct Sample {
    std::uint16_t number = 0;
    bool flag = false;
    std::string text;
    std::vector<std::int32_t> numbers;
    // A decoder must replace these two defaults, not add to them.
    std::vector<std::string> texts{"default"};
    std::optional<std::uint8_t> maybe = 7;
    std::variant<std::uint64_t, std::string> either;

    bool operator==(const Sample&) const = default;
};

Sample random_sample(std::mt19937& random) {
    const auto text = [&] { return std::string(random() % 5, static_cast<char>(random())); };
    Sample sample{static_cast<std::uint16_t>(random()), random() % 2 == 0, text()};
    sample.numbers.assign(random() % 4, static_cast<std::int32_t>(random()));
    sample.texts.assign(random() % 3, text());
    if (random() % 2 == 0) sample.maybe.reset();
    if (random() % 2 == 0) sample.either = text();
    return sample;
}

TEST(Codec, LaysOutFieldsInOrderWithoutPadding) {
    EXPECT_EQ(codec::encode(Sample{0x0102, true, "t", {-2}, {"u"}, 9, "v"}),
              "\2\1"
              "\1"
              "\1\0\0\0t"
              "\1\0\0\0\xFE\xFF\xFF\xFF"
              "\1\0\0\0\1\0\0\0u"
              "\1\x09"
              "\1\1\0\0\0v"sv);
}

TEST(Codec, DecodesWhatItEncodedAndNothingShorterOrLonger) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
    for (int round = 0; round < 300; ++round) {
        const Sample sample = random_sample(random);
        const std::string bytes = codec::encode(sample);
        ASSERT_TRUE(codec::decode<Sample>(bytes) == sample);
        ASSERT_FALSE(codec::decode<Sample>(bytes + '\0'));
        for (std::size_t size = 0; size < bytes.size(); ++size)
            ASSERT_FALSE(codec::decode<Sample>(bytes.substr(0, size)));
    }
}

TEST(Codec, DamagedBytesDecodeExactlyOrNotAtAll) {
    std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
    for (int round = 0; round < 10'000; ++round) {
        std::string bytes = codec::encode(random_sample(random));
        bytes[random() % bytes.size()] = static_cast<char>(random() % 2 == 0 ? random() : random() % 3);
        if (const auto decoded = codec::decode<Sample>(bytes)) {
            ASSERT_EQ(codec::encode(*decoded), bytes);
        }
    }
}

}  // namespace
}  // namespace baton
