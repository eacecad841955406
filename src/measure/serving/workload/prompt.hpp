#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace baton::measure {

/// The most tokens that a prompt or an answer may have.
inline constexpr std::uint32_t max_length = 10'000'000;

/// A run of made-up tokens. Two with one seed begin alike, so a prompt is a few numbers until it is sent.
struct Stretch {
    std::uint64_t seed = 0;
    std::uint32_t length = 0;

    bool operator==(const Stretch&) const = default;
};

/// The ids that made-up tokens are drawn from, both included.
struct TokenRange {
    std::int32_t first = 1600;
    std::int32_t last = 28'799;

    /// Leaves out both ends of a vocabulary, where special tokens are kept.
    static TokenRange within(std::int32_t vocabulary_size);
};

/// A seed that depends on both numbers.
std::uint64_t mix(std::uint64_t seed, std::uint64_t with);

std::uint32_t length_of(std::span<const Stretch> prompt);
std::vector<std::int32_t> tokens_of(std::span<const Stretch> prompt, TokenRange range = {});

/// For APIs that take no ids: a common English word for each token, as most vocabularies have them.
std::string words_of(std::span<const Stretch> prompt);

}  // namespace baton::measure
