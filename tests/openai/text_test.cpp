#include <gmock/gmock.h>

#include <boost/nowide/utf/convert.hpp>
#include <random>

#include "openai/stop_matcher.hpp"
#include "openai/utf8_decoder.hpp"

namespace baton::openai {
namespace {

bool is_utf8(const std::string& text) {
    return boost::nowide::utf::convert_string<char>(text.data(), text.data() + text.size()) == text;
}

std::string random_text(std::mt19937& random, const std::vector<std::string>& parts, std::size_t count) {
    std::string text;
    while (count-- > 0) text += parts[random() % parts.size()];
    return text;
}

std::string decode(std::string_view bytes, std::size_t piece_size = 99) {
    Utf8Decoder decoder;
    std::string text;
    for (std::size_t at = 0; at < bytes.size(); at += piece_size) {
        decoder.push(bytes.substr(at, piece_size), text);
        EXPECT_TRUE(is_utf8(text));
    }
    decoder.finish(text);
    return text;
}

TEST(Utf8Decoder, ReplacesOnlyWhatIsBroken) {
    EXPECT_EQ(decode("é日😀", 1), "é日😀");
    EXPECT_EQ(decode("\xE6\x97x\xFFy\xE6é\xF0\x9F"), "�x�y�é�");
    EXPECT_EQ(decode("\xED\xA0\x80z"), "���z");
}

TEST(Utf8Decoder, GivesTheSameValidTextHoweverTheBytesAreSplit) {
    std::mt19937 random(1);
    const std::vector<std::string> parts{"a",    "é",    "😀",   "\x80", "\xA0", "\xC0",
                                         "\xC3", "\xE0", "\xED", "\xF4", "\xFF"};
    for (int round = 0; round < 5000; ++round) {
        const std::string bytes = random_text(random, parts, random() % 10);
        const std::string text = decode(bytes, 1 + random() % 4);
        ASSERT_EQ(text, decode(bytes));
        ASSERT_EQ(text == bytes, is_utf8(bytes));
        ASSERT_EQ(std::ranges::count(text, 'a'), std::ranges::count(bytes, 'a'));
    }
}

/// How much of `text` may be shown, and whether a stop ended it, found by trying everything.
std::pair<std::size_t, bool> brute_force(std::string_view text, const std::vector<std::string>& stops) {
    for (std::size_t end = 0; end <= text.size(); ++end) {
        for (std::size_t start = 0; start < end; ++start) {
            if (std::ranges::contains(stops, text.substr(start, end - start))) return {start, true};
        }
    }
    for (std::size_t start = 0; start < text.size(); ++start) {
        for (const std::string& stop : stops) {
            if (stop.starts_with(text.substr(start))) return {start, false};
        }
    }
    return {text.size(), false};
}

TEST(StopMatcher, ShowsExactlyWhatCannotBecomeAStop) {
    std::mt19937 random(1);
    const std::vector<std::string> parts{"a", "a", "b", "é", "è"};
    for (int round = 0; round < 3000; ++round) {
        std::vector<std::string> stops(random() % 4);
        for (std::string& stop : stops) stop = random_text(random, parts, 1 + random() % 5);
        StopMatcher matcher(stops);
        std::string text;
        std::string shown;
        bool stopped = false;
        for (int step = 0; step < 8 && !stopped; ++step) {
            const std::string piece = random_text(random, parts, random() % 4);
            text += piece;
            stopped = matcher.push(piece, shown);
            ASSERT_EQ(std::pair(shown.size(), stopped), brute_force(text, stops)) << text;
            ASSERT_TRUE(is_utf8(shown));
        }
        matcher.finish(shown);
        ASSERT_EQ(shown, stopped ? text.substr(0, shown.size()) : text);
    }
}

}  // namespace
}  // namespace baton::openai
