#pragma once

#include <cstddef>
#include <string>

#include "generation/event.hpp"
#include "model/vocabulary.hpp"
#include "openai/job.hpp"

namespace baton::openai {

/// Gathers tokens' log-probabilities as JSON, in an endpoint's shape.
class Logprobs {
public:
    /// `vocabulary` must outlive this.
    Logprobs(Endpoint endpoint, const model::Vocabulary& vocabulary) : endpoint_(endpoint), vocabulary_(vocabulary) {}

    /// `text_offset` is how many characters of the text come before the token.
    void add(const generation::Generated& generated, std::size_t text_offset);

    /// For the first token of an echoed prompt, which nothing comes before.
    void add_unscored(generation::Token token);

    /// Appends the `logprobs` object of the tokens added since the last call.
    void move_to(std::string& out);

private:
    void add_for_chat(const generation::Generated& generated);
    void add_for_completions(const generation::Generated& generated, std::size_t text_offset);

    Endpoint endpoint_;
    const model::Vocabulary& vocabulary_;

    // The items of JSON lists. A chat has only the first.
    std::string tokens_;
    std::string logprobs_;
    std::string alternatives_;
    std::string offsets_;
};

}  // namespace baton::openai
