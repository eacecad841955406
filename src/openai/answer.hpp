#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "generation/event.hpp"
#include "http/reply.hpp"
#include "openai/job.hpp"
#include "openai/logprobs.hpp"
#include "openai/stop_matcher.hpp"
#include "openai/utf8_decoder.hpp"

namespace baton::openai {

/// Turns a generation's events into the reply to its request, whole or streamed. I/O thread only.
class Answer {
public:
    /// `reply` must outlive this.
    Answer(const Job& job, std::shared_ptr<const ServedModel> model, http::Reply& reply);

    /// Returns true once the reply is complete, which a stop string may bring about before the last event.
    bool take(const generation::Event& event);

private:
    bool take_token(const generation::Generated& generated);
    void take_error(const Error& error);

    std::optional<generation::Finish> extend_text(const generation::Generated& generated);
    void write_choice(std::optional<generation::Finish> finish);
    void write_usage();
    void write_baton();
    void send_last(generation::Finish finish);

    std::shared_ptr<const ServedModel> model_;
    http::Reply& reply_;
    std::string id_;
    Endpoint endpoint_;
    bool stream_;
    bool usage_at_end_;
    bool usage_in_each_chunk_;
    std::uint32_t min_tokens_;
    std::size_t prompt_tokens_;

    generation::Started started_;
    std::uint32_t tokens_ = 0;
    std::size_t characters_ = 0;
    Utf8Decoder decoder_;
    StopMatcher stops_;
    std::optional<Logprobs> logprobs_;
    std::string text_;  ///< Not sent yet.

    std::string json_;  ///< Every object of the reply begins alike, so that part stays here from chunk to chunk.
    std::size_t common_bytes_;
};

}  // namespace baton::openai
