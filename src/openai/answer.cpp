#include "openai/answer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <ctime>
#include <format>

#include "http/error_response.hpp"
#include "openai/json_text.hpp"

namespace baton::openai {
namespace {

using generation::Finish;
using generation::Generated;

std::string common_start(const Job& job, const ServedModel& model) {
    std::string_view object = "text_completion";
    if (job.endpoint == Endpoint::chat) object = job.stream ? "chat.completion.chunk" : "chat.completion";
    std::string json =
        std::format(R"({{"id":"{}","object":"{}","created":{},"model":)", job.request.id, object, std::time(nullptr));
    append_string(json, model.name);
    return json + R"(,"choices":[)";
}

bool fits(const Generated& generated, const model::Vocabulary& vocabulary) {
    const auto known = [&](const auto& item) { return static_cast<std::size_t>(item.token) < vocabulary.size(); };
    return known(generated) && std::ranges::all_of(generated.alternatives, known);
}

}  // namespace

Answer::Answer(const Job& job, std::shared_ptr<const ServedModel> model, http::Reply& reply)
    : model_(std::move(model)),
      reply_(reply),
      id_(job.request.id),
      endpoint_(job.endpoint),
      stream_(job.stream),
      usage_at_end_(job.usage_at_end),
      usage_in_each_chunk_(job.usage_in_each_chunk),
      min_tokens_(job.request.min_tokens),
      prompt_tokens_(job.request.prompt.size()),
      stops_(job.stops),
      json_(common_start(job, *model_)),
      common_bytes_(json_.size()) {
    if (job.request.top_logprobs) logprobs_.emplace(endpoint_, *model_->vocabulary);
}

bool Answer::take(const generation::Event& event) {
    if (const auto* generated = std::get_if<Generated>(&event)) return take_token(*generated);
    if (const auto* started = std::get_if<generation::Started>(&event)) {
        started_ = *started;
        return false;
    }
    take_error(std::get<Error>(event));
    return true;
}

bool Answer::take_token(const Generated& generated) {
    if (!fits(generated, *model_->vocabulary)) {
        take_error({Errc::protocol, "a worker sent a token that is not in the model's vocabulary"});
        return true;
    }
    ++tokens_;
    if (logprobs_) logprobs_->add(generated, characters_);
    if (const auto finish = extend_text(generated)) {
        send_last(*finish);
        return true;
    }
    // Even a token with no text yet gets its chunk, since clients time tokens by chunks.
    if (stream_) {
        write_choice(std::nullopt);
        if (usage_in_each_chunk_) write_usage();
        reply_.send_event(json_ += '}');
    }
    return false;
}

void Answer::take_error(const Error& error) {
    const http::Response response = http::error_response(error);
    spdlog::log(response.status >= 500 ? spdlog::level::warn : spdlog::level::debug, "{} failed after {} tokens: {}",
                id_, tokens_, error.message);
    if (!stream_ || tokens_ == 0) return reply_.send(response);
    reply_.send_event(response.body);
    reply_.end_events();
}

std::optional<Finish> Answer::extend_text(const Generated& generated) {
    const model::Vocabulary& vocabulary = *model_->vocabulary;
    std::string decoded;
    if (generated.finish != Finish::stop && !vocabulary.is_special(generated.token)) {
        decoder_.push(vocabulary.piece(generated.token), decoded);
    }
    if (generated.finish) decoder_.finish(decoded);
    characters_ += std::ranges::count_if(decoded, boost::nowide::utf::utf_traits<char>::is_lead);
    if (stops_.push(decoded, text_, tokens_ > min_tokens_)) return Finish::stop;
    if (generated.finish) stops_.finish(text_);
    return generated.finish;
}

void Answer::write_choice(std::optional<Finish> finish) {
    json_.resize(common_bytes_);
    if (endpoint_ == Endpoint::completions) {
        json_ += R"({"index":0,"text":)";
    } else if (!stream_) {
        json_ += R"({"index":0,"message":{"role":"assistant","refusal":null,"content":)";
    } else {
        json_ +=
            tokens_ == 1 ? R"({"index":0,"delta":{"role":"assistant","content":)" : R"({"index":0,"delta":{"content":)";
    }
    append_string(json_, text_);
    text_.clear();
    if (endpoint_ == Endpoint::chat) json_ += '}';

    json_ += R"(,"logprobs":)";
    if (logprobs_) {
        logprobs_->move_to(json_);
    } else {
        json_ += "null";
    }
    json_ += R"(,"finish_reason":)";
    json_ += !finish ? "null" : *finish == Finish::stop ? R"("stop")" : R"("length")";
    json_ += "}]";
}

void Answer::write_usage() {
    json_ += std::format(R"(,"usage":{{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                         R"("prompt_tokens_details":{{"cached_tokens":{}}}}})",
                         prompt_tokens_, tokens_, prompt_tokens_ + tokens_, started_.cached_tokens);
}

void Answer::write_baton() {
    json_ += std::format(R"(,"baton":{{"prefill":"{}","transferred_tokens":{},"transferred_bytes":{})",
                         started_.remote_prefill ? "remote" : "local", started_.transferred_tokens,
                         started_.transferred_bytes);
    const auto write = [&](std::string_view name, std::string_view text) {
        json_.append(",\"").append(name).append("\":");
        if (!text.empty()) return append_string(json_, text);
        json_ += "null";
    };
    write("backend", started_.backend);
    write("transport", started_.transport);
    write("decode_worker", started_.decode_worker);
    if (!started_.fallback.empty()) write("fallback", started_.fallback);
    json_ += '}';
}

void Answer::send_last(Finish finish) {
    spdlog::debug("{} done: {} prompt tokens, {} generated", id_, prompt_tokens_, tokens_);
    write_choice(finish);
    if (stream_ && usage_at_end_) {
        if (usage_in_each_chunk_) write_usage();
        reply_.send_event(json_ += '}');
        json_.resize(common_bytes_);
        json_ += ']';
    }
    if (!stream_ || usage_at_end_) write_usage();
    write_baton();
    json_ += '}';
    if (!stream_) return reply_.send({.body = std::move(json_)});
    reply_.send_event(json_);
    reply_.send_event("[DONE]");
    reply_.end_events();
}

}  // namespace baton::openai
