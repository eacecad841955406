#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generation/request.hpp"

namespace baton::model {

/// A token that is found by its text, before the rest of the text is tokenised.
struct SpecialToken {
    generation::Token token = 0;
    std::size_t length = 0;
    bool is_control = false;   ///< Otherwise it is an added word, such as a run of spaces, which users may write.
    bool strips_left = false;  ///< It swallows the white space before it.
    bool strips_right = false;
};

/// Splits text at special tokens, leftmost and then longest first, in time linear in the text. llama.cpp's own split
/// takes quadratic time, and cannot tell a template's text from a user's. Any thread, once it is filled.
class SpecialTokens {
public:
    struct Cut {
        std::string text;                        ///< Plain text, with escapes undone.
        std::optional<generation::Token> token;  ///< What follows it, unless the input ended.
    };

    void add(std::string_view text, SpecialToken token);

    /// Takes the text up to and including the next special token off the front of `rest`.
    Cut cut(std::string_view& rest) const;

    /// Breaks the text of each control token with a byte that cut() takes out again.
    [[nodiscard]] std::string escape(std::string_view text) const;

private:
    struct Node {
        std::map<char, std::size_t> children;
        std::optional<SpecialToken> token;
    };

    const SpecialToken* longest_prefix(std::string_view text, bool only_control) const;

    /// Moves to `out` the front of `rest` in which no token begins. It leaves an escape.
    void pass_plain(std::string_view& rest, std::string& out) const;

    std::vector<Node> trie_{1};
    std::array<bool, 256> begins_token_{};
};

}  // namespace baton::model
