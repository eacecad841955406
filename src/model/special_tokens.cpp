#include "model/special_tokens.hpp"

#include <algorithm>

namespace baton::model {
namespace {

constexpr char escape_mark = '\xFF';
constexpr std::string_view white_space = " \t\n\v\f\r";

}  // namespace

void SpecialTokens::add(std::string_view text, SpecialToken token) {
    if (text.empty()) return;
    begins_token_[static_cast<unsigned char>(text.front())] = true;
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

void SpecialTokens::pass_plain(std::string_view& rest, std::string& out) const {
    const auto matters = [this](char byte) {
        return begins_token_[static_cast<unsigned char>(byte)] || byte == escape_mark;
    };
    const std::string_view plain(rest.begin(), std::ranges::find_if(rest, matters));
    out += plain;
    rest.remove_prefix(plain.size());
}

SpecialTokens::Cut SpecialTokens::cut(std::string_view& rest) const {
    Cut cut;
    for (pass_plain(rest, cut.text); !rest.empty(); pass_plain(rest, cut.text)) {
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
    for (pass_plain(text, escaped); !text.empty(); pass_plain(text, escaped)) {
        escaped += text.front();
        if (longest_prefix(text, true) != nullptr) escaped += escape_mark;
        text.remove_prefix(1);
    }
    return escaped;
}

}  // namespace baton::model
