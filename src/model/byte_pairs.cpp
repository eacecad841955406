#include "model/byte_pairs.hpp"

#include <gguf.h>
#include <llama.h>

#include <queue>

namespace baton::model {
namespace {

/// Merging takes some forty bytes of memory for each byte of a word.
constexpr std::size_t max_merged_word_bytes = 16 << 10;

std::string_view text_at(const gguf_context& metadata, const char* name) {
    const std::int64_t key = gguf_find_key(&metadata, name);
    return key >= 0 && gguf_get_kv_type(&metadata, key) == GGUF_TYPE_STRING ? gguf_get_val_str(&metadata, key) : "";
}

}  // namespace

/// Merges a word's bytes, by lowest rank and then from the left. It keeps its memory from word to word.
class BytePairs::Merger {
public:
    explicit Merger(const BytePairs& vocabulary) : vocabulary_(vocabulary) {}

    /// False if some byte has no token.
    bool append(std::string_view word, std::vector<Token>& tokens) {
        parts_.clear();
        for (const unsigned char byte : word) {
            const std::optional<Token> token = vocabulary_.bytes_[byte];
            if (!token) return false;
            parts_.push_back({*token, end() - 1, end() + 1});
        }
        for (int left = 0; left < end(); ++left) offer(left);
        while (!offers_.empty()) {
            const auto [rank, left] = offers_.top();
            offers_.pop();
            if (parts_[left].merge != nullptr && parts_[left].merge->rank == rank) merge(left);
        }
        for (int at = 0; at < end(); at = parts_[at].next) tokens.push_back(parts_[at].token);
        return true;
    }

private:
    /// One for each byte. Those that begin a token are linked.
    struct Part {
        Token token = 0;
        int previous = 0;
        int next = 0;
        const Merge* merge = nullptr;  ///< With the next.
    };
    using Offer = std::pair<std::uint32_t, int>;

    [[nodiscard]] int end() const { return static_cast<int>(parts_.size()); }

    void offer(int left) {
        Part& part = parts_[left];
        part.merge = nullptr;
        if (part.next == end()) return;
        const auto found = vocabulary_.merges_.find({part.token, parts_[part.next].token});
        if (found == vocabulary_.merges_.end()) return;
        part.merge = &found->second;
        offers_.emplace(part.merge->rank, left);
    }

    void merge(int left) {
        Part& part = parts_[left];
        part.token = part.merge->token;
        parts_[part.next].merge = nullptr;
        part.next = parts_[part.next].next;
        if (part.next < end()) parts_[part.next].previous = left;
        offer(left);
        if (part.previous >= 0) offer(part.previous);
    }

    const BytePairs& vocabulary_;
    std::vector<Part> parts_;
    std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers_;
};

std::optional<BytePairs> BytePairs::read(const gguf_context& metadata, const llama_vocab& vocab,
                                         std::span<const std::string> pieces) {
    auto splitter = WordSplitter::named(text_at(metadata, "tokenizer.ggml.pre"));
    if (!splitter || text_at(metadata, "tokenizer.ggml.model") != "gpt2") return std::nullopt;
    BytePairs pairs(std::move(*splitter));
    if (!pairs.read_merges(metadata, vocab)) return std::nullopt;
    pairs.index_words(vocab, pieces);
    return pairs;
}

/// False if one names or makes something that is no token.
bool BytePairs::read_merges(const gguf_context& metadata, const llama_vocab& vocab) {
    const std::int64_t key = gguf_find_key(&metadata, "tokenizer.ggml.merges");
    if (key < 0) return false;
    boost::unordered_flat_map<std::string_view, Token> tokens;
    tokens.reserve(llama_vocab_n_tokens(&vocab));
    for (Token token = 0; token < llama_vocab_n_tokens(&vocab); ++token) {
        tokens[llama_vocab_get_text(&vocab, token)] = token;
    }
    merges_.reserve(gguf_get_arr_n(&metadata, key));
    for (std::uint32_t rank = 0; rank < gguf_get_arr_n(&metadata, key); ++rank) {
        const std::string_view rule = gguf_get_arr_str(&metadata, key, rank);
        const std::size_t space = rule.find(' ', 1);
        if (space == std::string_view::npos) return false;
        const auto left = tokens.find(rule.substr(0, space));
        const auto right = tokens.find(rule.substr(space + 1));
        const auto both = tokens.find(std::string(rule).erase(space, 1));
        if (left == tokens.end() || right == tokens.end() || both == tokens.end()) return false;
        merges_.try_emplace({left->second, right->second}, Merge{rank, both->second});
    }
    return true;
}

void BytePairs::index_words(const llama_vocab& vocab, std::span<const std::string> pieces) {
    words_.reserve(pieces.size());
    for (Token token = 0; token < std::ssize(pieces); ++token) {
        if ((llama_vocab_get_attr(&vocab, token) & LLAMA_TOKEN_ATTR_NORMAL) == 0) continue;
        words_[pieces[token]] = token;
        if (pieces[token].size() == 1) bytes_[static_cast<unsigned char>(pieces[token][0])] = token;
    }
    if (splitter_.skips_merges()) return;
    Merger merger(*this);
    std::vector<Token> merged;
    erase_if(words_, [&](const auto& word) {
        merged.clear();
        return !merger.append(word.first, merged) || merged.size() != 1 || merged.front() != word.second;
    });
}

bool BytePairs::append(std::string_view text, std::vector<Token>& tokens) const {
    const auto words = splitter_.split(text);
    if (!words) return false;
    const std::size_t start = tokens.size();
    Merger merger(*this);
    for (const std::string_view word : *words) {
        if (const auto whole = words_.find(word); whole != words_.end()) {
            tokens.push_back(whole->second);
        } else if (word.size() > max_merged_word_bytes || !merger.append(word, tokens)) {
            tokens.resize(start);
            return false;
        }
    }
    return true;
}

}  // namespace baton::model
