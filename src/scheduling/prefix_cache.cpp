#include "scheduling/prefix_cache.hpp"

#include <algorithm>
#include <ranges>

namespace baton::scheduling {

std::vector<PrefixCache::Step> PrefixCache::walk(const std::string& scope, std::span<const Token> tokens) const {
    std::vector<Step> path;
    const Node* parent = nullptr;
    for (std::uint32_t position = 0; position < tokens.size();) {
        Step best{.end = position};
        const auto [first, last] =
            edges_.equal_range({parent, position, tokens[position], parent == nullptr ? scope : std::string()});
        for (const auto& [key, node] : std::ranges::subrange(first, last)) {
            const auto same = std::ranges::mismatch(node->tokens, tokens.subspan(position)).in1 - node->tokens.begin();
            const std::uint32_t end = position + static_cast<std::uint32_t>(same);
            if (end > best.end && (can_cut_ || end == node->piece.range.end)) best = {node, end};
        }
        if (best.end == position) break;
        path.push_back(best);
        parent = &*best.node;
        position = best.end;
    }
    return path;
}

void PrefixCache::touch(const std::vector<Step>& path) {
    for (const Step& step : std::views::reverse(path)) nodes_.splice(nodes_.begin(), nodes_, step.node);
}

std::uint32_t PrefixCache::match(const std::string& scope, std::span<const Token> tokens) const {
    const auto path = walk(scope, tokens);
    return path.empty() ? 0 : path.back().end;
}

std::uint32_t PrefixCache::match_uncut(const std::string& scope, std::span<const Token> tokens) const {
    auto path = walk(scope, tokens);
    std::erase_if(path, [](const Step& step) { return step.end != step.node->piece.range.end; });
    return path.empty() ? 0 : path.back().end;
}

std::vector<Piece> PrefixCache::use(const std::string& scope, std::span<const Token> tokens) {
    const auto path = walk(scope, tokens);
    touch(path);
    std::vector<Piece> pieces;
    for (const Step& step : path) {
        pieces.append_range(step.node->bare);
        pieces.emplace_back(step.node->piece).keep_end = step.end;
    }
    return pieces;
}

void PrefixCache::insert(const std::string& scope, std::span<const Token> tokens, std::size_t cost_bytes,
                         std::span<const std::byte> bytes, std::shared_ptr<const void> owner, std::vector<Piece> bare) {
    const auto path = walk(scope, tokens);
    const Range range{path.empty() ? 0 : path.back().end, static_cast<std::uint32_t>(tokens.size())};
    if (range.size() > 0) {
        Node& node = nodes_.emplace_front();
        node.tokens.assign(tokens.begin() + range.begin, tokens.end());
        node.piece = {
            {bare.empty() ? range.begin : bare.back().range.end, range.end}, range.end, bytes, std::move(owner)};
        node.bare = std::move(bare);
        node.cost_bytes = cost_bytes;
        const Node* parent = path.empty() ? nullptr : &*path.back().node;
        node.edge = edges_.insert({{parent, range.begin, node.tokens[0], path.empty() ? scope : ""}, nodes_.begin()});
        bytes_ += cost_bytes;
        tokens_ += range.size();
    }
    touch(path);
    while (bytes_ > capacity_bytes_) {
        const Node& oldest = nodes_.back();
        bytes_ -= oldest.cost_bytes;
        tokens_ -= oldest.tokens.size();
        edges_.erase(oldest.edge);
        nodes_.pop_back();
    }
}

void PrefixCache::clear() {
    edges_.clear();
    nodes_.clear();
    bytes_ = tokens_ = 0;
}

}  // namespace baton::scheduling
