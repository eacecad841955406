#include "openai/answer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ctime>
#include <format>

#include "base/error.hpp"
#include "http/error_response.hpp"
#include "openai/json_text.hpp"

namespace baton::openai {
namespace {

using generation::Finish;
using generation::Generated;

constexpr std::size_t max_unstreamed_bytes = 64 << 20;

std::string common_start(const Job& job, const ServedModel& model) {
    std::string_view object = "text_completion";
    if (job.endpoint == Endpoint::chat) object = job.stream ? "chat.completion.chunk" : "chat.completion";
    std::string json =
        std::format(R"({{"id":"{}","object":"{}","created":{},"model":)", job.options.id, object, std::time(nullptr));
    append_string(json, model.name);
    return json + R"(,"choices":[)";
}

bool fits(const Generated& generated, const model::Vocabulary& vocabulary) {
    const auto known = [&](const auto& item) { return static_cast<std::size_t>(item.token) < vocabulary.size(); };
    return known(generated) && std::ranges::all_of(generated.alternatives, known);
}

std::unexpected<Error> nonsense() { return fail(Errc::protocol, "a worker sent tokens that do not fit the request"); }

}  // namespace

Answer::Answer(Job job, std::shared_ptr<const ServedModel> model, http::Reply& reply)
    : job_(std::move(job)),
      model_(std::move(model)),
      reply_(reply),
      runs_(job_.requests.size()),
      slots_(runs_.size() * job_.options.choices),
      open_choices_(slots_.size()),
      json_(common_start(job_, *model_)),
      common_bytes_(json_.size()) {}

void Answer::start(generation::Generator& generator, const std::function<void()>& on_complete) {
    std::size_t prompt = 0;
    for (generation::Request& request : std::exchange(job_.requests, {})) {
        prompt_tokens_ += request.prompt.size();
        Run& run = runs_[prompt];
        run.open_choices = request.choices;
        run.ticket = generator.generate(std::move(request), [this, prompt, on_complete](generation::Event event) {
            const Result<> taken = take(prompt, std::move(event));
            if (!taken) fail(taken.error());
            if (!taken || open_choices_ == 0) on_complete();
        });
        ++prompt;
    }
}

void Answer::fail(const Error& error) {
    const http::Response response = http::error_response(error);
    // The message of a client's mistake may quote its request.
    if (response.status >= 500) {
        spdlog::warn("request {} failed after {} tokens: {}", job_.options.id, tokens_, error.message);
    }
    if (!has_streamed_) return reply_.send(response);
    reply_.send_event(response.body);
    reply_.end_events();
}

Result<> Answer::take(std::size_t prompt, generation::Event event) {
    if (const auto* generated = std::get_if<Generated>(&event)) return take_token(prompt, *generated);
    if (auto* started = std::get_if<generation::Started>(&event)) return take_start(prompt, std::move(*started));
    if (auto* resumed = std::get_if<generation::Resumed>(&event)) {
        runs_[prompt].started.decode_worker = std::move(resumed->decode_worker);
        ++moves_;
        return {};
    }
    return std::unexpected(std::get<Error>(std::move(event)));
}

Result<> Answer::take_start(std::size_t prompt, generation::Started started) {
    const auto is_known = [&](const Generated& score) { return fits(score, *model_->vocabulary); };
    if (!std::ranges::all_of(started.prompt_scores, is_known)) return nonsense();
    cached_tokens_ += started.cached_tokens;
    const bool ends = started.ends;
    runs_[prompt].started = std::move(started);
    for (std::size_t choice = 0; ends && choice < job_.options.choices; ++choice) {
        const std::size_t index = prompt * job_.options.choices + choice;
        BATON_TRY(open(index));
        slots_[index].choice->end_without_tokens();
        BATON_TRY(report(index));
    }
    return {};
}

Result<> Answer::take_token(std::size_t prompt, const Generated& generated) {
    if (!fits(generated, *model_->vocabulary) || generated.choice >= job_.options.choices) return nonsense();
    const std::size_t index = prompt * job_.options.choices + generated.choice;
    if (slots_[index].is_over) return {};
    if (generated.finish == Finish::stuck) {
        return baton::fail(Errc::invalid_argument, "the schema is too complex to follow, or leaves no way to go on");
    }
    BATON_TRY(open(index));
    Choice& choice = *slots_[index].choice;
    choice.take(generated);
    ++tokens_;
    if (choice.was_thinking()) ++reasoning_tokens_;
    if (choice.is_over() && !generated.finish) runs_[prompt].ticket.stop_choice(generated.choice);
    return report(index);
}

Result<> Answer::open(std::size_t index) {
    auto& choice = slots_[index].choice;
    if (choice) return {};
    choice = std::make_unique<Choice>(job_, index, *model_->vocabulary);
    if (job_.echoes.empty()) return {};
    const std::size_t prompt = index / job_.options.choices;
    const auto& scores = runs_[prompt].started.prompt_scores;
    if (job_.options.top_logprobs && scores.size() + 1 != job_.echoes[prompt].tokens.size()) return nonsense();
    choice->echo(job_.echoes[prompt], scores);
    return {};
}

/// Passes on what is new in a choice. Even a token with no text yet gets its chunk, as clients time tokens by chunks.
Result<> Answer::report(std::size_t index) {
    Slot& slot = slots_[index];
    if (job_.stream) {
        json_.resize(common_bytes_);
        slot.choice->write(json_);
        json_ += ']';
    }
    if (slot.choice->is_over()) {
        if (!job_.stream) slot.choice->write(slot.json);
        slot.choice.reset();
        slot.is_over = true;
        --open_choices_;
        Run& run = runs_[index / job_.options.choices];
        if (--run.open_choices == 0) run.ticket = {};
        held_bytes_ += slot.json.size();
        if (held_bytes_ > max_unstreamed_bytes) {
            return baton::fail(Errc::out_of_range, "the reply is longer than {} MiB; stream it, or ask for less",
                               max_unstreamed_bytes >> 20);
        }
    }
    if (job_.stream && (open_choices_ > 0 || job_.usage_at_end)) send_chunk();
    if (open_choices_ == 0) send_last();
    return {};
}

void Answer::write_usage() {
    json_ += std::format(R"(,"usage":{{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                         R"("prompt_tokens_details":{{"cached_tokens":{}}})",
                         prompt_tokens_, tokens_, prompt_tokens_ + tokens_, cached_tokens_);
    if (job_.layout.thinking != Thinking::never) {
        json_ += std::format(R"(,"completion_tokens_details":{{"reasoning_tokens":{}}})", reasoning_tokens_);
    }
    json_ += '}';
}

/// Of several prompts, it adds up the amounts and gives the first of each name.
void Answer::write_baton() {
    std::uint64_t tokens = 0;
    std::uint64_t bytes = 0;
    bool remote = false;
    for (const Run& run : runs_) {
        tokens += run.started.transferred_tokens;
        bytes += run.started.transferred_bytes;
        remote = remote || run.started.remote_prefill;
    }
    json_ += std::format(R"(,"baton":{{"prefill":"{}","transferred_tokens":{},"transferred_bytes":{})",
                         remote ? "remote" : "local", tokens, bytes);
    using generation::Started;
    const auto write = [&](std::string_view name, std::string Started::* field) {
        const auto run = std::ranges::find_if(runs_, [&](const Run& one) { return !(one.started.*field).empty(); });
        if (run == runs_.end() && field == &Started::fallback) return;
        json_.append(",\"").append(name).append("\":");
        if (run != runs_.end()) return append_string(json_, run->started.*field);
        json_ += "null";
    };
    write("backend", &Started::backend);
    write("transport", &Started::transport);
    write("decode_worker", &Started::decode_worker);
    write("fallback", &Started::fallback);
    if (moves_ > 0) json_ += std::format(R"(,"failovers":{})", moves_);
    json_ += '}';
}

void Answer::send_chunk() {
    if (job_.usage_in_each_chunk) write_usage();
    reply_.send_event(json_ += '}');
    has_streamed_ = true;
}

void Answer::send_last() {
    if (!job_.stream || job_.usage_at_end) {
        json_.resize(common_bytes_);
        for (Slot& slot : slots_) {
            separate(json_);
            json_ += std::exchange(slot.json, {});
        }
        json_ += ']';
        write_usage();
    }
    write_baton();
    json_ += '}';
    if (!job_.stream) return reply_.send({.body = std::move(json_)});
    reply_.send_event(json_);
    reply_.send_event("[DONE]");
    reply_.end_events();
}

}  // namespace baton::openai
