#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/spans.hpp"

namespace baton::test {

inline constexpr std::size_t kib = 1 << 10;
inline constexpr std::size_t mib = 1 << 20;

/// Bytes that differ with the seed and with their position, so that a misplaced one shows.
void fill_pattern(std::span<std::byte> bytes, std::uint64_t seed);
std::string pattern(std::size_t size, std::uint64_t seed);

inline std::string_view text_of(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// Fills memory with a marker, and tells whether all of it is still there.
void mark(std::span<std::byte> bytes);
bool is_marked(std::span<const std::byte> bytes);
/// Whether a few bytes in a row have come out of marked memory.
bool shows_the_marker(std::string_view bytes);

/// Where two runs of bytes first differ, or nothing if they are equal. It keeps megabytes out of a failure's message.
std::string difference(std::string_view actual, std::string_view expected);

/// What a transfer should do, done plainly: `memory` is the one region that the spans lie in.
std::string gathered(std::string_view memory, std::span<const Span> spans);
void scatter_into(std::string& memory, std::span<const Span> spans, std::string_view bytes);

/// Seeded chance.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : engine_(seed) {}

    std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }
    bool one_in(std::uint64_t times) { return below(times) == 0; }
    /// From 1 to `limit`, with every order of magnitude about as likely.
    std::uint64_t size(std::uint64_t limit);
    /// Small, or at the edge of `limit` or of an integer type, or anything.
    std::uint64_t awkward(std::uint64_t limit);

    /// Shuffled spans of up to `longest` that hold `bytes` and do not overlap, within the first `2 * bytes` of a
    /// region.
    std::vector<Span> scattered(RegionId region, std::uint64_t bytes, std::uint64_t longest);

    std::vector<Span> shuffled_blocks(RegionId region, std::size_t count, std::uint64_t length, std::uint64_t stride);

    /// The bytes with a few of them changed, cut or added.
    std::string damaged(std::string bytes);

private:
    std::mt19937_64 engine_;
};

}  // namespace baton::test
