#include "transfer/memory/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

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

/// A place in a list of pieces.
class Cursor {
public:
    Cursor(std::span<const iovec> pieces, std::size_t skip) : next_(pieces.data()), end_(next_ + pieces.size()) {
        while (skip > 0 && ready()) skip -= take(std::min(skip, left_)).size();
    }

    /// Moves on to a piece that has bytes left, if there is one.
    bool ready() {
        for (; left_ == 0 && next_ != end_; ++next_) {
            at_ = static_cast<char*>(next_->iov_base);
            left_ = next_->iov_len;
        }
        return left_ > 0;
    }

    [[nodiscard]] std::size_t left() const { return left_; }
    [[nodiscard]] const iovec* piece_ahead(std::ptrdiff_t count) const {
        return end_ - next_ > count ? next_ + count : nullptr;
    }

    std::span<char> take(std::size_t bytes) {
        left_ -= bytes;
        return {std::exchange(at_, at_ + bytes), bytes};
    }

    void prefetch(std::size_t bytes) {
        while (bytes > 0 && ready()) {
            const std::span<char> part = take(std::min(bytes, left_));
            for (std::size_t at = 0; at < part.size(); at += line) __builtin_prefetch(&part[at]);
            if (left_ == 0) __builtin_prefetch(&part.back());
            bytes -= part.size();
        }
    }

private:
    const iovec* next_;
    const iovec* end_;
    char* at_ = nullptr;
    std::size_t left_ = 0;
};

/// The processor cannot guess where the next scattered block is, so such a source is asked for this far ahead,
/// a stride at a time.
constexpr std::size_t bytes_ahead = 6 << 10;
constexpr std::size_t stride = 512;

/// Only the partial lines at the two ends of a destination are read before they are written.
void prefetch_edges(const iovec& piece) {
    const char* start = static_cast<const char*>(piece.iov_base);
    const char* end = start + piece.iov_len;
    if (reinterpret_cast<std::uintptr_t>(start) % line != 0) __builtin_prefetch(start, 1);
    if (reinterpret_cast<std::uintptr_t>(end) % line != 0) __builtin_prefetch(end, 1);
}

}  // namespace

std::size_t copy_pieces(std::span<const iovec> to, std::span<const iovec> from, Stores stores, Part part) {
    const LineCopier& copier = line_copier();
    Cursor target(to, part.skip);
    Cursor source(from, part.skip);
    const bool scattered = from.size() > 1;
    Cursor ahead = scattered ? source : Cursor({}, 0);
    ahead.prefetch(bytes_ahead);
    std::size_t total = 0;
    while (total < part.limit && target.ready() && source.ready()) {
        std::size_t bytes = std::min({target.left(), source.left(), part.limit - total});
        char* out = target.take(0).data();
        // A stride ends at the end of a line, so that only a piece's two ends are partial ones.
        if (scattered && bytes > stride) bytes = stride - reinterpret_cast<std::uintptr_t>(out) % line;
        ahead.prefetch(bytes);
        const char* in = source.take(bytes).data();
        target.take(bytes);
        if (stores == Stores::streaming) {
            stream(copier, out, in, bytes);
        } else {
            std::memcpy(out, in, bytes);
        }
        if (const iovec* later = target.left() == 0 ? target.piece_ahead(4) : nullptr) prefetch_edges(*later);
        total += bytes;
    }
    if (stores == Stores::streaming) finish_streaming();
    return total;
}

std::size_t gather(std::span<char> to, IoList& from, Stores stores) {
    const iovec buffer{to.data(), to.size()};
    const std::size_t bytes = copy_pieces({&buffer, 1}, from.pieces(), stores);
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
