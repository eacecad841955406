#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "baton/result.hpp"
#include "generation/event.hpp"
#include "generation/request.hpp"

namespace baton::generation {

/// Names one request's part of the KV cache.
using Sequence = std::uint32_t;

/// Positions [begin, end) of a sequence.
struct Range {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;

    [[nodiscard]] std::uint32_t size() const { return end - begin; }
    bool operator==(const Range&) const = default;
};

/// One sequence's share of a step.
struct Slice {
    Sequence sequence = 0;
    std::uint32_t position = 0;  ///< Of the first token. All before it are present.
    std::span<const Token> tokens;
    bool wants_logits = false;  ///< Of the last token.
    bool wants_scores = false;  ///< Keeps the logits of every token, for score().
};

/// What a model's KV cache is like.
struct CacheShape {
    std::uint64_t fixed_bytes = 0;  ///< In every saved range: headers, and any recurrent state.
    std::uint64_t token_bytes = 0;
    /// Whether a range may be saved, or a saved one cut, short of the sequence's last position. That is silently wrong
    /// for recurrent state and sliding windows.
    bool can_cut = true;
    /// The part of `fixed_bytes` that is recurrent state, if ranges can be saved without it. Such a range is *bare*. It
    /// may lie anywhere in its sequence, but is of no use until a later range brings the state.
    std::uint64_t state_bytes = 0;

    [[nodiscard]] std::size_t bytes_for(std::uint32_t tokens) const { return fixed_bytes + tokens * token_bytes; }
    [[nodiscard]] bool is_bare(Range range, std::size_t bytes) const {
        return state_bytes > 0 && bytes == bytes_for(range.size()) - state_bytes;
    }
    /// Whether a hand-off can lag behind the computing of its prompt.
    [[nodiscard]] bool can_offer_late() const { return can_cut || state_bytes > 0; }
    [[nodiscard]] std::size_t bytes_to_cache(std::uint32_t tokens, std::uint32_t piece_tokens) const {
        return bytes_for(tokens) + tokens / piece_tokens * fixed_bytes;
    }
};

/// Chooses the tokens of one answer.
class Sampler {
public:
    virtual ~Sampler() = default;

    /// The next token, with `finish` set if it is the last. Nothing if the logits are not finite.
    virtual std::optional<Generated> next(std::span<const float> logits) = 0;

    /// Before the first next(): goes on as if it had chosen these.
    virtual void resume(std::span<const Token> tokens) = 0;
};

/// A model and its KV cache. One thread.
class Runner {
public:
    virtual ~Runner() = default;

    /// Adds the slices' tokens to their sequences. After a failure those sequences must be dropped.
    virtual Result<> run(std::span<const Slice> slices) = 0;

    /// Says where the images of an empty sequence will be. Until it is dropped, its slices and ranges cut no tile.
    virtual void expect_images(Sequence sequence, Images images) = 0;

    /// As run(), for the tile that begins at `position`.
    virtual Result<> run_tile(Sequence sequence, std::uint32_t position) = 0;

    /// Of a slice of the last run.
    virtual std::span<const float> logits(std::size_t slice) = 0;

    /// How likely `next` was after token `index` of such a slice. Nothing if the logits are not finite.
    virtual std::optional<Generated> score(std::size_t slice, std::size_t index, Token next,
                                           std::uint32_t alternatives) = 0;

    /// Compiles a request's grammar, which may be slow, and so alone may be called from any thread. While the result is
    /// held, make_sampler() finds it ready.
    virtual Result<std::shared_ptr<const void>> prepare_grammar(const std::string& /*grammar*/) {
        return std::unexpected(Error{Errc::invalid_argument, "this worker cannot enforce a schema"});
    }

    virtual std::unique_ptr<Sampler> make_sampler(const Request& request) = 0;

    /// Writes a range into `out`, which has CacheShape::bytes_for it, and returns the bytes used.
    virtual Result<std::size_t> save(Sequence sequence, Range range, std::span<std::byte> out) = 0;

    /// As save(), but the range is bare.
    virtual Result<std::size_t> save_bare(Sequence sequence, Range range, std::span<std::byte> out) = 0;

    /// Appends a saved range up to position `keep_end`. On failure the sequence is as it was. After a bare range it has
    /// no recurrent state, and must not run.
    virtual Result<> load(Sequence sequence, Range range, std::uint32_t keep_end, std::span<const std::byte> saved) = 0;

    /// Begins an empty sequence with the first `end` positions of another. The two share those cells. Unless the cache
    /// can be cut, that must be all that `from` has.
    virtual void fork(Sequence from, Sequence to, std::uint32_t end) = 0;

    virtual void drop(Sequence sequence) = 0;

    /// Drops every sequence and zeroes the cache: one non-finite value in it spoils its neighbours, even once dropped.
    virtual void wipe() = 0;
};

}  // namespace baton::generation
