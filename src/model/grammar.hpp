#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "baton/result.hpp"
#include "generation/request.hpp"
#include "model/sandbox.hpp"

struct llama_vocab;

namespace baton::model {

namespace llguidance {
struct Matcher;
}

/// A grammar, and how far an answer has come in it. A copy goes its own way from there. One thread at a time.
class Grammar {
public:
    struct Tokenizer;

    Grammar(std::shared_ptr<const Tokenizer> tokenizer, llguidance::Matcher* matcher);
    Grammar(const Grammar& other);
    Grammar& operator=(const Grammar&) = delete;
    ~Grammar();

    /// A bit for each token that may come next, valid until the next call. An end token's is set once the text is
    /// whole. Null if none can come, or if finding them would take more than llguidance's bound on one step.
    const std::uint32_t* allowed();

    /// Moves past a token that was allowed.
    void advance(generation::Token token);

private:
    std::shared_ptr<const Tokenizer> tokenizer_;
    llguidance::Matcher* matcher_;
};

/// Compiles grammars in llguidance's form of Lark for a vocabulary, which must outlive this. Any thread.
class Grammars {
public:
    explicit Grammars(const llama_vocab* vocabulary, SandboxOptions options = {})
        : vocabulary_(vocabulary), options_(std::move(options)) {}

    /// The first call indexes the vocabulary, which takes up to a second. While anyone holds a result, the same text
    /// gives it again at once.
    Result<std::shared_ptr<const Grammar>> compile(const std::string& text);

private:
    Result<std::shared_ptr<const Grammar::Tokenizer>> tokenizer();
    std::shared_ptr<const Grammar> find(const std::string& text);

    const llama_vocab* vocabulary_;
    SandboxOptions options_;
    std::mutex tokenizer_mutex_;
    std::shared_ptr<const Grammar::Tokenizer> tokenizer_;
    std::mutex compiled_mutex_;
    std::unordered_map<std::string, std::weak_ptr<const Grammar>> compiled_;
};

}  // namespace baton::model
