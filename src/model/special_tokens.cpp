#include "model/special_tokens.hpp"

#include <algorithm>

namespace baton::model {
namespace {

constexpr char escape_mark = '\xFF';
constexpr std::string_view white_space = " \t\n\v\f\r";

}  // namespace

void SpecialTokens::add(std::string_view text, SpecialToken token) {
    if (text.empty()) return;
    std::size_t node = 0;
    for (const char byte : text) {
        node = trie_[node].children.try_emplace(byte, trie_.size()).first->second;
        if (node == trie_.size()) trie_.emplace_back();
    }
    token.length = text.size();
    if (!trie_[node].token) trie_[node].token = token;
}

const SpecialToken* SpecialTokens::longest_prefix(std::string_view text, bool only_control) const {
    const SpecialToken* longest = nullptr;
    const Node* node = trie_.data();
    for (const char byte : text) {
        const auto child = node->children.find(byte);
        if (child == node->children.end()) break;
        node = &trie_[child->second];
        if (node->token && (node->token->is_control || !only_control)) longest = &*node->token;
    }
    return longest;
}

SpecialTokens::Cut SpecialTokens::cut(std::string_view& rest) const {
    Cut cut;
    while (!rest.empty()) {
        if (const SpecialToken* special = longest_prefix(rest, false)) {
            rest.remove_prefix(special->length);
            if (special->strips_left) cut.text.erase(cut.text.find_last_not_of(white_space) + 1);
            if (special->strips_right) rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(white_space)));
            cut.token = special->token;
            break;
        }
        if (rest.front() != escape_mark) cut.text += rest.front();
        rest.remove_prefix(1);
    }
    return cut;
}

std::string SpecialTokens::escape(std::string_view text) const {
    std::string escaped;
    escaped.reserve(text.size());
    for (; !text.empty(); text.remove_prefix(1)) {
        escaped += text.front();
        if (longest_prefix(text, true) != nullptr) escaped += escape_mark;
    }
    return escaped;
}

}  // namespace baton::model
