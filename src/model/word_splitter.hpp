#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace baton::model {

/// Cuts text into the words within which a BPE vocabulary merges, just as one of llama.cpp's pre-tokenizers does.
/// Immutable, so any thread.
class WordSplitter {
public:
    /// `name` is a GGUF's `tokenizer.ggml.pre`. Nothing if it is not one of names().
    static std::optional<WordSplitter> named(std::string_view name);
    static std::vector<std::string_view> names();

    /// Nothing if `text` is not UTF-8, or has a character that PCRE2 and llama.cpp may class differently.
    [[nodiscard]] std::optional<std::vector<std::string_view>> split(std::string_view text) const;

    /// Whether a word that is itself a token is taken whole, even if no merges lead to it.
    [[nodiscard]] bool skips_merges() const { return skips_merges_; }

private:
    std::vector<std::shared_ptr<const pcre2_real_code_8>> patterns_;
    bool skips_merges_ = false;
};

}  // namespace baton::model
