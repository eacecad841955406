#include <gmock/gmock.h>
#include <llama-cpp.h>

#include <fstream>
#include <random>

#include "model/backend.hpp"
#include "model/support/metadata.hpp"

namespace baton::model::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Tokens = std::vector<Token>;

std::string random_text(std::mt19937& random) {
    const std::array parts{" ",     "\n",    "the",          " the",       "é",   "日",     "<",
                           "<|im_", "end|>", "<|im_start|>", "<|im_end|>", "<s>", "<think>"};
    std::string text;
    for (auto count = random() % 12; count > 0; --count) text += parts[random() % parts.size()];
    return text;
}

/// Compares with llama.cpp's own reading of the file: as markup, and once escaped as plain text.
void expect_same_tokens(const std::string& path, bool vocab_only) {
    const auto vocabulary = Vocabulary::load(read_metadata(path).value()).value();
    llama_model_params parameters = llama_model_default_params();
    parameters.vocab_only = vocab_only;
    const llama_model_ptr model(llama_model_load_from_file(path.c_str(), parameters));
    ASSERT_TRUE(model) << take_backend_errors();
    const auto reference = [&](const std::string& text, bool parse_special) {
        Tokens tokens(1000);
        tokens.resize(llama_tokenize(llama_model_get_vocab(model.get()), text.data(), static_cast<int>(text.size()),
                                     tokens.data(), 1000, false, parse_special));
        return tokens;
    };
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        const std::string text = random_text(random);
        ASSERT_EQ(vocabulary->tokenize(text).value(), reference(text, true)) << text;
        ASSERT_EQ(vocabulary->tokenize(vocabulary->escape(text)).value(), reference(text, false)) << text;
    }
}

std::string write_file(const std::string& name, const std::string& bytes) {
    std::string path = std::filesystem::path(BATON_TINY_MODEL).replace_filename(name);
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
}

TEST(Vocabulary, TokenisesLikeTheWholeModel) { expect_same_tokens(BATON_TINY_MODEL, false); }

TEST(Vocabulary, TokenisesSentencePieceLikeLlamaCpp) {
    expect_same_tokens(write_file("sentencepiece.gguf", tiny_metadata(use_sentencepiece)), true);
}

TEST(Vocabulary, DescribesItsTokens) {
    const auto vocabulary = tiny_vocabulary();
    EXPECT_EQ(vocabulary->size(), im_end + 1);
    EXPECT_EQ(vocabulary->piece(0xC3), "\xC3");
    EXPECT_EQ(vocabulary->piece(258), " the");
    EXPECT_EQ(vocabulary->piece(im_start), "<|im_start|>");
    EXPECT_TRUE(vocabulary->is_special(im_start));
    EXPECT_FALSE(vocabulary->is_special(258));
    EXPECT_THAT(vocabulary->end_tokens(), ElementsAre(end_of_text, im_end));
    EXPECT_EQ(vocabulary->bos_text(), "<|endoftext|>");
    EXPECT_EQ(vocabulary->eos_text(), "<|im_end|>");
}

TEST(Vocabulary, AddsTheBeginningTokenOnceAndOnlyIfWanted) {
    Tokens tokens{70};
    tiny_vocabulary()->add_bos(tokens);
    EXPECT_THAT(tokens, ElementsAre(70));
    const auto vocabulary = tiny_vocabulary(use_sentencepiece);
    vocabulary->add_bos(tokens);
    vocabulary->add_bos(tokens);
    EXPECT_THAT(tokens, ElementsAre(1, 70));
}

TEST(Vocabulary, StopsAtTheLimit) {
    const auto vocabulary = tiny_vocabulary();
    EXPECT_TRUE(vocabulary->tokenize("ab<|im_end|>", 3));
    EXPECT_EQ(vocabulary->tokenize("ab<|im_end|>", 2).error().code, Errc::out_of_range);
    EXPECT_EQ(vocabulary->tokenize(std::string(4 << 20, 'x'), 100).error().code, Errc::out_of_range);
}

TEST(Vocabulary, SurvivesEndlessWordsWithEachKindOfSplitter) {
    for (const char* splitter : {"gpt-2", "smollm", "qwen2", "llama3", "gpt-4o", "tekken", "deepseek-v3", "falcon"}) {
        const auto vocabulary =
            tiny_vocabulary([&](auto* file) { gguf_set_val_str(file, "tokenizer.ggml.pre", splitter); });
        for (const char* unit : {"xx", "!!", "  ", "77", "\n/", " \u00A0"}) {
            std::string text;
            while (text.size() < 100'000) text += unit;
            EXPECT_EQ(vocabulary->tokenize(text).value().size(), text.size()) << splitter;
        }
    }
}

TEST(Vocabulary, LoadsFromTheFirstFileOfASplitModel) {
    const std::string path = write_file("split-00001-of-00002.gguf", tiny_metadata([](gguf_context* file) {
                                            gguf_set_val_u16(file, "split.no", 0);
                                            gguf_set_val_u16(file, "split.count", 2);
                                        }));
    EXPECT_TRUE(Vocabulary::load(read_metadata(path).value()));
}

TEST(Vocabulary, SaysWhyItCannotLoad) {
    EXPECT_EQ(read_metadata("/no/such.gguf").error().code, Errc::not_found);
    EXPECT_THAT(read_metadata(write_file("text.gguf", "This is no model.")).error().message,
                AllOf(HasSubstr("text.gguf"), HasSubstr("magic")));
    const auto unknown = tiny_metadata([](auto* file) { gguf_set_val_str(file, "tokenizer.ggml.model", "runes"); });
    EXPECT_THAT(Vocabulary::load(unknown).error().message, HasSubstr("runes"));
    const std::string whole = tiny_metadata();
    for (std::size_t length = 0; length + 64 < whole.size(); length += 97) {
        EXPECT_FALSE(Vocabulary::load(whole.substr(0, length))) << length;
    }
}

}  // namespace
}  // namespace baton::model::testing
