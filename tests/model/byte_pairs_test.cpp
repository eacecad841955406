#include "model/byte_pairs.hpp"

#include <ggml-cpp.h>
#include <gtest/gtest.h>
#include <llama-cpp.h>

#include <algorithm>
#include <boost/nowide/convert.hpp>
#include <cstdio>
#include <random>
#include <set>

#include "model/backend.hpp"
#include "model/support/metadata.hpp"

namespace baton::model::testing {
namespace {

using Tokens = std::vector<Token>;
using Texts = std::vector<std::string>;

const Texts parts{" ",      " ",      "  ",     "\n", "\r",  "\t", "\v",  "\x1C", "a",   "b",      "ab",
                  "A",      "B",      "the",    "'",  "s",   "'T", "'re", "'Ve",  "'ll", "'d",     "'m",
                  "1",      "2",      "34",     "!",  "...", "/",  "é",   "Ж",    "ǅ",   "日",     "\u0301",
                  "\u00A0", "\u0085", "\u3000", "٣",  "½",   "’",  "😀",  "ſ",    "$",   "\u2028", "\u200B"};

void set_texts(gguf_context* metadata, const char* key, const Texts& texts) {
    std::vector<const char*> pointers;
    pointers.reserve(texts.size());
    for (const std::string& text : texts) pointers.push_back(text.c_str());
    gguf_set_arr_str(metadata, key, pointers.data(), pointers.size());
}

/// Merges most pairs of the bytes in `parts`, and then some of the results, so that a wrong cut or order shows.
/// "the" is a token that no merges lead to.
void use_dense_merges(gguf_context* metadata) {
    Texts tokens;
    const std::int64_t key = gguf_find_key(metadata, "tokenizer.ggml.tokens");
    tokens.reserve(256);
    for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(gguf_get_arr_str(metadata, key, byte));
    std::set<std::string> letters;
    for (const std::string& part : parts) {
        for (const unsigned char byte : part) letters.insert(tokens[byte]);
    }
    Texts pool(letters.begin(), letters.end());
    Texts merges;
    std::set<std::string> known{"the"};
    std::mt19937 random(1);
    for (int round = 0; round < 8000; ++round) {
        const std::size_t reach = round % 4 == 0 ? pool.size() : letters.size();
        const std::string left = pool[random() % reach];
        const std::string right = pool[random() % letters.size()];
        if (!known.insert(left + right).second) continue;
        merges.push_back(std::string(left).append(" ").append(right));
        pool.push_back(left + right);
    }
    tokens.append_range(known);
    set_texts(metadata, "tokenizer.ggml.tokens", tokens);
    set_texts(metadata, "tokenizer.ggml.merges", merges);
    for (const char* name : {"token_type", "bos_token_id", "eos_token_id"}) {
        gguf_remove_key(metadata, (std::string("tokenizer.ggml.") + name).c_str());
    }
}

/// One vocabulary, read by both tokenizers.
class Rivals {
public:
    explicit Rivals(std::string_view splitter, const Edit& edit = use_dense_merges) {
        start_backend();
        std::string bytes = tiny_metadata([&](gguf_context* metadata) {
            edit(metadata);
            gguf_set_val_str(metadata, "tokenizer.ggml.pre", std::string(splitter).c_str());
        });
        const auto open = [&] {
            return std::unique_ptr<FILE, int (*)(FILE*)>(fmemopen(bytes.data(), bytes.size(), "r"), std::fclose);
        };
        llama_model_params parameters = llama_model_default_params();
        parameters.vocab_only = true;
        parameters.use_mmap = false;
        model_.reset(llama_model_load_from_file_ptr(open().get(), parameters));
        for (Token token = 0; token < llama_vocab_n_tokens(vocab()); ++token)
            pieces_.push_back(read_piece(vocab(), token));
        pairs_ = BytePairs::read(*gguf_context_ptr(gguf_init_from_file_ptr(open().get(), {.no_alloc = true})), *vocab(),
                                 pieces_);
    }

    [[nodiscard]] std::optional<Tokens> ours(std::string_view text) const {
        Tokens tokens;
        if (pairs_ && pairs_->append(text, tokens)) return tokens;
        EXPECT_TRUE(tokens.empty());
        return std::nullopt;
    }

    [[nodiscard]] Tokens theirs(const std::string& text) const {
        const auto length = static_cast<int>(text.size());
        Tokens tokens(length);
        tokens.resize(llama_tokenize(vocab(), text.data(), length, tokens.data(), length, false, false));
        return tokens;
    }

private:
    [[nodiscard]] const llama_vocab* vocab() const { return llama_model_get_vocab(model_.get()); }

    llama_model_ptr model_;
    Texts pieces_;
    std::optional<BytePairs> pairs_;
};

TEST(BytePairs, GivesTheTokensOfLlamaCppWithEachSplitter) {
    for (const std::string_view splitter : WordSplitter::names()) {
        const Rivals rivals(splitter);
        std::mt19937 random(2);
        for (int round = 0; round < 100; ++round) {
            std::string text;
            for (auto count = random() % (round % 2 == 0 ? 4 : 400); count > 0; --count) {
                text += parts[random() % parts.size()];
            }
            ASSERT_EQ(rivals.ours(text), rivals.theirs(text)) << splitter << ": " << text;
        }
    }
}

TEST(BytePairs, DenseMergesTellEverySplitterFromTheOthers) {
    std::mt19937 random(3);
    std::string text;
    while (text.size() < 5000) text += parts[random() % parts.size()];
    std::set<Tokens> outcomes;
    for (const char* splitter : {"gpt-2", "smollm", "llama3", "dbrx", "qwen2", "qwen35", "gpt-4o", "tekken"}) {
        EXPECT_TRUE(outcomes.insert(Rivals(splitter).theirs(text)).second) << splitter;
    }
}

/// A character of another class is cut from other neighbours, which these merges show.
void merge_every_byte_with_probes(gguf_context* metadata) {
    const std::int64_t key = gguf_find_key(metadata, "tokenizer.ggml.tokens");
    Texts tokens;
    Texts merges;
    for (int token = 0; token <= im_end; ++token) tokens.emplace_back(gguf_get_arr_str(metadata, key, token));
    for (int byte = 0; byte < 256; ++byte) {
        for (const char* probe : {"a", "1", "!"}) {
            merges.push_back(probe + (" " + tokens[byte]));
            tokens.push_back(probe + tokens[byte]);
        }
    }
    set_texts(metadata, "tokenizer.ggml.tokens", tokens);
    set_texts(metadata, "tokenizer.ggml.merges", merges);
    gguf_remove_key(metadata, "tokenizer.ggml.token_type");
}

TEST(BytePairs, ClassesEveryCharacterThatItTakesAsLlamaCppDoes) {
    // This splitter tells marks from letters, and the other does not.
    for (const char* splitter : {"gpt-2", "qwen35"}) {
        const Rivals rivals(splitter, merge_every_byte_with_probes);
        int taken = 0;
        for (wchar_t code = 0; code < 0x20000; ++code) {
            const std::string text =
                boost::nowide::narrow(std::wstring{L'a', code, L' ', L'1', code, L' ', L'!', code});
            const auto tokens = rivals.ours(text);
            if (!tokens) continue;
            ++taken;
            EXPECT_EQ(tokens, rivals.theirs(text)) << splitter << ": U+" << std::hex << static_cast<int>(code);
        }
        EXPECT_GT(taken, 50'000);
    }
}

TEST(BytePairs, LeavesToLlamaCppWhatItIsNotSureOf) {
    const Rivals rivals("qwen2");
    EXPECT_TRUE(rivals.ours("a b"));
    EXPECT_FALSE(rivals.ours("a \xC3"));
    EXPECT_FALSE(rivals.ours("a \U00010D50"));
    EXPECT_FALSE(rivals.ours("a " + std::string(1 << 20, 'b')));
    EXPECT_FALSE(Rivals("falcon").ours("a b"));
    const auto merge_into_no_token = [](auto* metadata) { set_texts(metadata, "tokenizer.ggml.merges", {"a b"}); };
    EXPECT_FALSE(Rivals("qwen2", merge_into_no_token).ours("a b"));
}

}  // namespace
}  // namespace baton::model::testing
