#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "generation/event.hpp"
#include "openai/job.hpp"
#include "openai/logprobs.hpp"
#include "openai/message_parser.hpp"
#include "openai/stop_matcher.hpp"
#include "openai/utf8_decoder.hpp"

namespace baton::openai {

/// Turns the tokens of one answer into an item of the reply's `choices`, whole or a chunk at a time.
class Choice {
public:
    /// `job` and `vocabulary` must outlive this.
    Choice(const Job& job, std::size_t index, const model::Vocabulary& vocabulary);

    /// Puts the prompt in front. `scores` are those of its tokens from the second on, if log-probabilities are wanted.
    void echo(const Echo& prompt, std::span<const generation::Generated> scores);

    void take(const generation::Generated& generated);
    void end_without_tokens() { finish_ = generation::Finish::length; }

    /// A stop string or a tool call may bring this about before the generator's last token.
    [[nodiscard]] bool is_over() const { return finish_.has_value(); }

    /// Whether the last token was part of the reasoning, its markers included.
    [[nodiscard]] bool was_thinking() const { return was_thinking_; }

    /// Appends the JSON of all that is new since the last call.
    void write(std::string& json);

private:
    void write_message(std::string& json, const Delta& delta) const;
    void write_call(std::string& json, const Delta::Call& call) const;
    [[nodiscard]] std::string_view finish_reason() const;

    const Job& job_;
    std::size_t index_;
    const model::Vocabulary& vocabulary_;

    std::uint32_t tokens_ = 0;
    std::size_t characters_ = 0;
    Utf8Decoder decoder_;
    StopMatcher stops_;
    MessageParser parser_;
    std::optional<Logprobs> logprobs_;
    std::optional<generation::Finish> finish_;
    bool was_thinking_ = false;
};

}  // namespace baton::openai
