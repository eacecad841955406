#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "generation/runner.hpp"

namespace baton::scheduling {

using generation::Range;
using generation::Token;

/// A saved range of a KV cache, on its way into a sequence.
struct Piece {
    Range range;
    std::uint32_t keep_end = 0;  ///< Where the part that is wanted ends.
    std::span<const std::byte> bytes;
    std::shared_ptr<const void> owner;  ///< Keeps `bytes` valid.
    std::shared_ptr<const void> lease;  ///< If it is from a prefill worker, that sends more once this is let go.
};

/// The KV of past requests, as a tree of saved pieces of which the least recently used are dropped.
///
/// The pieces lie in host memory and not in the model's own cache, where every step would pay for looking past them.
/// A router keeps one without bytes for each worker, to know what that worker has. Entries are shared only within one
/// `scope`.
class PrefixCache {
public:
    PrefixCache(std::size_t capacity_bytes, bool can_cut) : capacity_bytes_(capacity_bytes), can_cut_(can_cut) {}

    /// The length of the longest cached prefix of `tokens`.
    [[nodiscard]] std::uint32_t match(const std::string& scope, std::span<const Token> tokens) const;

    /// As match(), but only up to where a piece ends.
    [[nodiscard]] std::uint32_t match_uncut(const std::string& scope, std::span<const Token> tokens) const;

    /// The pieces of match()'s prefix, in order, which now count as just used. They outlive their eviction.
    std::vector<Piece> use(const std::string& scope, std::span<const Token> tokens);

    /// Adds the KV of `tokens` from match() to their end: any `bare` pieces, and `bytes` for the rest. They are only
    /// ever used together, and count as `cost_bytes`.
    void insert(const std::string& scope, std::span<const Token> tokens, std::size_t cost_bytes,
                std::span<const std::byte> bytes = {}, std::shared_ptr<const void> owner = {},
                std::vector<Piece> bare = {});

    void clear();
    [[nodiscard]] std::uint64_t tokens() const { return tokens_; }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

private:
    struct Node;
    using Nodes = std::list<Node>;
    /// A piece hangs from the position at which it leaves its parent, by its first token. Roots hang from their scope.
    using Edges = std::multimap<std::tuple<const Node*, std::uint32_t, Token, std::string>, Nodes::iterator>;

    struct Node {
        std::vector<Token> tokens;
        std::vector<Piece> bare;
        Piece piece;
        std::size_t cost_bytes = 0;
        Edges::iterator edge;
    };
    struct Step {
        Nodes::iterator node;
        std::uint32_t end = 0;
    };

    [[nodiscard]] std::vector<Step> walk(const std::string& scope, std::span<const Token> tokens) const;
    void touch(const std::vector<Step>& path);

    std::size_t capacity_bytes_;
    bool can_cut_;
    Nodes nodes_;  ///< Most recently used first. A parent is ahead of its children, so the last is a leaf.
    Edges edges_;
    std::size_t bytes_ = 0;
    std::uint64_t tokens_ = 0;
};

}  // namespace baton::scheduling
