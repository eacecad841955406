#include "transfer/memory/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace baton::transfer {
namespace {

constexpr std::size_t line = 64;

/// Copies whole cache lines to an aligned destination.
struct LineCopier {
    std::string_view name;
    void (*copy)(char* to, const char* from, std::size_t bytes);
};

#if defined(__x86_64__)
[[gnu::target("avx512f")]] void stream_avx512(char* to, const char* from, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += 64) {
        _mm512_stream_si512(reinterpret_cast<__m512i*>(to + at), _mm512_loadu_si512(from + at));
    }
}

[[gnu::target("avx2")]] void stream_avx2(char* to, const char* from, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += 32) {
        _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                            _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
    }
}

void stream_sse2(char* to, const char* from, std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += 16) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    }
}

LineCopier choose_copier() {
    if (__builtin_cpu_supports("avx512f")) return {"AVX-512", stream_avx512};
    if (__builtin_cpu_supports("avx2")) return {"AVX2", stream_avx2};
    return {"SSE2", stream_sse2};
}

void finish_streaming() { _mm_sfence(); }
#else
// Arm cores notice a run of whole-line stores and stream them unasked.
LineCopier choose_copier() {
    return {"memcpy", [](char* to, const char* from, std::size_t bytes) { std::memcpy(to, from, bytes); }};
}

void finish_streaming() {}
#endif

const LineCopier& line_copier() {
    static const LineCopier chosen = choose_copier();
    return chosen;
}

void stream(const LineCopier& copier, char* to, const char* from, std::size_t bytes) {
    const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % line);
    const std::size_t body = (bytes - head) / line * line;
    if (head > 0) std::memcpy(to, from, head);
    copier.copy(to + head, from + head, body);
    if (head + body < bytes) std::memcpy(to + head + body, from + head + body, bytes - head - body);
}

/// The processor cannot guess where the next scattered block is, so its first lines are asked for early.
constexpr std::size_t pieces_ahead = 4;
constexpr std::size_t bytes_ahead = 1024;

void prefetch_source(const iovec& piece) {
    const std::size_t bytes = std::min(piece.iov_len, bytes_ahead);
    for (std::size_t at = 0; at < bytes; at += line) __builtin_prefetch(static_cast<const char*>(piece.iov_base) + at);
}

/// Only the partial lines at the two ends of a destination are read before they are written.
void prefetch_edges(const iovec& piece) {
    const char* start = static_cast<const char*>(piece.iov_base);
    const char* end = start + piece.iov_len;
    if (reinterpret_cast<std::uintptr_t>(start) % line != 0) __builtin_prefetch(start, 1);
    if (reinterpret_cast<std::uintptr_t>(end) % line != 0) __builtin_prefetch(end, 1);
}

}  // namespace

std::size_t copy_pieces(std::span<const iovec> to, std::span<const iovec> from, Stores stores) {
    const LineCopier& copier = line_copier();
    std::size_t total = 0;
    std::size_t to_at = 0;
    std::size_t from_at = 0;
    while (!to.empty() && !from.empty()) {
        if (from_at == 0 && from.size() > pieces_ahead) prefetch_source(from[pieces_ahead]);
        if (to_at == 0 && to.size() > pieces_ahead) prefetch_edges(to[pieces_ahead]);
        const std::size_t bytes = std::min(to[0].iov_len - to_at, from[0].iov_len - from_at);
        char* target = static_cast<char*>(to[0].iov_base) + to_at;
        const char* source = static_cast<const char*>(from[0].iov_base) + from_at;
        if (stores == Stores::streaming) {
            stream(copier, target, source, bytes);
        } else {
            std::memcpy(target, source, bytes);
        }
        total += bytes;
        to_at += bytes;
        from_at += bytes;
        if (to_at == to[0].iov_len) to = to.subspan(1), to_at = 0;
        if (from_at == from[0].iov_len) from = from.subspan(1), from_at = 0;
    }
    if (stores == Stores::streaming) finish_streaming();
    return total;
}

std::size_t gather(std::span<char> to, IoList& from) {
    const iovec buffer{to.data(), to.size()};
    const std::size_t bytes = copy_pieces({&buffer, 1}, from.pieces(), Stores::cached);
    from.consume(bytes);
    return bytes;
}

std::size_t scatter(IoList& to, std::string_view from, Stores stores) {
    if (from.empty()) return 0;
    const iovec buffer{const_cast<char*>(from.data()), from.size()};
    const std::size_t bytes = copy_pieces(to.pieces(), {&buffer, 1}, stores);
    to.consume(bytes);
    return bytes;
}

std::string_view streaming_instructions() { return line_copier().name; }

}  // namespace baton::transfer
