#include "measure/serving/workload/prompt.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace baton::measure {
namespace {

constexpr auto words = std::to_array<std::string_view>(
    {"time",  "year",  "way",   "day",   "man",   "world", "life",  "hand",  "part",  "child", "eye",   "place", "work",
     "week",  "case",  "point", "group", "fact",  "water", "room",  "area",  "money", "story", "month", "book",  "job",
     "word",  "side",  "kind",  "head",  "house", "power", "hour",  "game",  "line",  "end",   "law",   "car",   "city",
     "name",  "team",  "idea",  "body",  "face",  "level", "door",  "art",   "war",   "party", "air",   "force", "foot",
     "light", "river", "table", "field", "green", "small", "large", "early", "open",  "run",   "read",  "write"});

}  // namespace

TokenRange TokenRange::within(std::int32_t vocabulary_size) {
    return {vocabulary_size / 20, vocabulary_size - (vocabulary_size / 10) - 1};
}

std::uint64_t mix(std::uint64_t seed, std::uint64_t with) {
    // SplitMix64's finaliser. The standard engines take too long to seed once for every block of a trace.
    const auto scramble = [](std::uint64_t bits) {
        bits += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    };
    return scramble(scramble(seed) + with);
}

std::uint32_t length_of(std::span<const Stretch> prompt) {
    std::uint32_t length = 0;
    for (const Stretch& stretch : prompt) length += stretch.length;
    return length;
}

std::vector<std::int32_t> tokens_of(std::span<const Stretch> prompt, TokenRange range) {
    const auto choices = static_cast<std::uint64_t>(range.last - range.first) + 1;
    std::vector<std::int32_t> tokens;
    tokens.reserve(length_of(prompt));
    for (const Stretch& stretch : prompt) {
        for (std::uint32_t i = 0; i < stretch.length; ++i) {
            tokens.push_back(range.first + static_cast<std::int32_t>((mix(stretch.seed, i) >> 32) * choices >> 32));
        }
    }
    return tokens;
}

std::string words_of(std::span<const Stretch> prompt) {
    std::string text;
    for (const std::int32_t word : tokens_of(prompt, {0, words.size() - 1})) {
        text.append(text.empty() ? "" : " ").append(words[word]);
    }
    return text;
}

}  // namespace baton::measure
