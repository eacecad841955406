#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "generation/request.hpp"
#include "model/word_splitter.hpp"

struct gguf_context;
struct llama_vocab;

namespace baton::model {

/// Byte-level BPE that gives llama.cpp's tokens in a tenth of its time, as it merges numbers and not strings. It keeps
/// nothing of one text for the next, so its time tells no client of another's. Immutable, so any thread.
class BytePairs {
public:
    using Token = generation::Token;

    /// Nothing if the vocabulary is of another kind. `pieces` has each token's bytes, and must outlive the result.
    static std::optional<BytePairs> read(const gguf_context& metadata, const llama_vocab& vocab,
                                         std::span<const std::string> pieces);

    /// False, with nothing appended, if the text must be left to llama.cpp.
    bool append(std::string_view text, std::vector<Token>& tokens) const;

private:
    struct Merge {
        std::uint32_t rank = 0;
        Token token = 0;
    };
    class Merger;

    explicit BytePairs(WordSplitter splitter) : splitter_(std::move(splitter)) {}

    bool read_merges(const gguf_context& metadata, const llama_vocab& vocab);
    void index_words(const llama_vocab& vocab, std::span<const std::string> pieces);

    WordSplitter splitter_;
    std::array<std::optional<Token>, 256> bytes_;
    boost::unordered_flat_map<std::pair<Token, Token>, Merge> merges_;
    boost::unordered_flat_map<std::string_view, Token> words_;  ///< Those that come to one token.
};

}  // namespace baton::model
