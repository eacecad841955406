#include "transfer/support/bytes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace baton::test {
namespace {

constexpr int marker = 0xA5;

}  // namespace

// The sanitizers would make this loop the slowest part of the suite.
[[gnu::no_sanitize("address", "thread", "undefined")]] void fill_pattern(std::span<std::byte> bytes,
                                                                         std::uint64_t seed) {
    std::byte* const start = bytes.data();
    const std::size_t size = bytes.size();
    for (std::size_t at = 0; at < size; at += sizeof seed) {
        std::uint64_t word = (at + (seed << 40) + 1) * 0x9E3779B97F4A7C15;
        word ^= word >> 32;
        if (size - at >= sizeof word) {
            __builtin_memcpy(start + at, &word, sizeof word);
        } else {
            std::memcpy(start + at, &word, size - at);
        }
    }
}

std::string pattern(std::size_t size, std::uint64_t seed) {
    std::string bytes(size, '\0');
    fill_pattern(std::as_writable_bytes(std::span(bytes)), seed);
    return bytes;
}

void mark(std::span<std::byte> bytes) { std::memset(bytes.data(), marker, bytes.size()); }

bool is_marked(std::span<const std::byte> bytes) {
    return bytes[0] == std::byte{marker} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

bool shows_the_marker(std::string_view bytes) { return bytes.contains(std::string(6, static_cast<char>(marker))); }

std::string difference(std::string_view actual, std::string_view expected) {
    if (actual == expected) return {};
    const auto at = std::ranges::mismatch(actual, expected).in1 - actual.begin();
    return std::to_string(actual.size()) + " bytes differ from the " + std::to_string(expected.size()) +
           " expected, first at " + std::to_string(at);
}

std::string gathered(std::string_view memory, std::span<const Span> spans) {
    std::string bytes;
    for (const Span& span : spans) bytes += memory.substr(span.offset, span.length);
    return bytes;
}

void scatter_into(std::string& memory, std::span<const Span> spans, std::string_view bytes) {
    for (const Span& span : spans) bytes.remove_prefix(bytes.copy(memory.data() + span.offset, span.length));
}

std::uint64_t Dice::size(std::uint64_t limit) {
    return 1 + below(std::min(limit, std::uint64_t{2} << below(std::bit_width(limit))));
}

std::uint64_t Dice::awkward(std::uint64_t limit) {
    const std::array<std::uint64_t, 6> edges{0,        limit, limit, std::uint64_t{1} << 31, std::uint64_t{1} << 32,
                                             engine_()};
    return edges[below(edges.size())] + below(17) - 8;
}

std::vector<Span> Dice::scattered(RegionId region, std::uint64_t bytes, std::uint64_t longest) {
    std::vector<Span> spans;
    for (std::uint64_t offset = 0; bytes > 0;) {
        const std::uint64_t length = std::min(bytes, size(longest));
        offset += below(length + 1);
        spans.push_back({region, offset, length});
        offset += length;
        bytes -= length;
    }
    std::ranges::shuffle(spans, engine_);
    return spans;
}

std::vector<Span> Dice::shuffled_blocks(RegionId region, std::size_t count, std::uint64_t length,
                                        std::uint64_t stride) {
    std::vector<Span> spans(count);
    for (std::size_t i = 0; i < count; ++i) spans[i] = {region, i * stride, length};
    std::ranges::shuffle(spans, engine_);
    return spans;
}

std::string Dice::damaged(std::string bytes) {
    for (std::uint64_t changes = size(4); changes > 0 && !bytes.empty(); --changes) {
        const std::size_t at = below(bytes.size());
        switch (below(5)) {
            case 0: bytes.erase(at, size(bytes.size())); break;
            case 1: bytes.insert(at, pattern(size(16), engine_())); break;
            case 2: bytes.replace(at, 4, 4, one_in(2) ? '\xFF' : '\0'); break;
            default: bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8)));
        }
    }
    return bytes;
}

}  // namespace baton::test
