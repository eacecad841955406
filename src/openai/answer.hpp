#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "generation/generator.hpp"
#include "http/reply.hpp"
#include "openai/choice.hpp"
#include "openai/job.hpp"

namespace baton::openai {

/// Has a job's prompts answered, and turns their events into its reply, whole or streamed. Destroying it stops the
/// work. I/O thread only.
class Answer {
public:
    /// `reply` must outlive this.
    Answer(Job job, std::shared_ptr<const ServedModel> model, http::Reply& reply);
    Answer(const Answer&) = delete;
    Answer& operator=(const Answer&) = delete;

    /// `on_complete` is called once the reply is, never from inside this call, and should destroy this.
    void start(generation::Generator& generator, const std::function<void()>& on_complete);

    /// Completes the reply with an error.
    void fail(const Error& error);

private:
    /// The generation for one prompt.
    struct Run {
        generation::Ticket ticket;
        generation::Started started;
        std::uint32_t open_choices = 0;
    };

    struct Slot {
        std::unique_ptr<Choice> choice;  ///< From its first token to its last.
        bool is_over = false;
        std::string json;  ///< Once it is over, unless it was streamed.
    };

    Result<> take(std::size_t prompt, generation::Event event);
    Result<> take_start(std::size_t prompt, generation::Started started);
    Result<> take_token(std::size_t prompt, const generation::Generated& generated);
    Result<> open(std::size_t index);
    Result<> report(std::size_t index);

    void write_usage();
    void write_baton();
    void send_chunk();
    void send_last();

    Job job_;
    std::shared_ptr<const ServedModel> model_;
    http::Reply& reply_;
    std::vector<Run> runs_;
    std::vector<Slot> slots_;  ///< The choices of the first prompt, then those of the next.
    std::size_t open_choices_;
    std::size_t held_bytes_ = 0;
    bool has_streamed_ = false;
    std::uint32_t moves_ = 0;

    std::size_t prompt_tokens_ = 0;
    std::size_t cached_tokens_ = 0;
    std::size_t tokens_ = 0;
    std::size_t reasoning_tokens_ = 0;

    std::string json_;  ///< Every object of the reply begins alike, so that part stays here from chunk to chunk.
    std::size_t common_bytes_;
};

}  // namespace baton::openai
