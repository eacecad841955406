#include "openai/choice.hpp"

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>

#include "base/random.hpp"
#include "openai/json_text.hpp"

namespace baton::openai {
namespace {

using generation::Finish;
using generation::Generated;

std::ptrdiff_t count_characters(std::string_view text) {
    return std::ranges::count_if(text, boost::nowide::utf::utf_traits<char>::is_lead);
}

}  // namespace

Choice::Choice(const Job& job, std::size_t index, const model::Vocabulary& vocabulary)
    : job_(job), index_(index), vocabulary_(vocabulary), stops_(job.stops), parser_(job.layout) {
    if (job.options.top_logprobs) logprobs_.emplace(job.endpoint, vocabulary);
}

void Choice::echo(const Echo& prompt, std::span<const Generated> scores) {
    parser_.push(prompt.text);
    characters_ = count_characters(prompt.text);
    if (!logprobs_) return;
    // Counted from the end, as the tokenizer may have put a token or a space in front of the text.
    auto offset = static_cast<std::ptrdiff_t>(characters_);
    for (const generation::Token token : prompt.tokens) offset -= count_characters(vocabulary_.piece(token));
    for (std::size_t place = 0; place < prompt.tokens.size(); ++place) {
        if (place == 0) {
            logprobs_->add_unscored(prompt.tokens[0]);
        } else {
            logprobs_->add(scores[place - 1], std::max<std::ptrdiff_t>(offset, 0));
        }
        offset += count_characters(vocabulary_.piece(prompt.tokens[place]));
    }
}

void Choice::take(const Generated& generated) {
    ++tokens_;
    if (logprobs_) logprobs_->add(generated, characters_);

    const std::string_view piece = vocabulary_.piece(generated.token);
    const bool has_text = !vocabulary_.is_special(generated.token) || job_.layout.is_marker(piece);
    std::string decoded;
    if (has_text && generated.finish != Finish::stop) decoder_.push(piece, decoded);
    if (generated.finish) decoder_.finish(decoded);
    characters_ += count_characters(decoded);

    std::string text;
    finish_ = generated.finish;
    if (stops_.push(decoded, text, tokens_ > job_.options.min_tokens)) {
        finish_ = Finish::stop;
    } else if (finish_) {
        stops_.finish(text);
    }

    was_thinking_ = parser_.is_thinking();
    parser_.push(text);
    was_thinking_ = was_thinking_ || parser_.is_thinking();
    if (parser_.is_done()) finish_ = Finish::stop;
    if (finish_) parser_.finish();
}

void Choice::write(std::string& json) {
    const Delta delta = parser_.take();
    json.append(R"({"index":)").append(std::to_string(index_));
    if (job_.endpoint == Endpoint::chat) {
        write_message(json, delta);
    } else {
        json += R"(,"text":)";
        append_string(json, delta.content);
    }
    json += R"(,"logprobs":)";
    if (logprobs_) {
        logprobs_->move_to(json);
    } else {
        json += "null";
    }
    json.append(R"(,"finish_reason":)").append(finish_reason()).append("}");
}

void Choice::write_message(std::string& json, const Delta& delta) const {
    json += job_.stream ? R"(,"delta":{)" : R"(,"message":{)";
    if (!job_.stream || tokens_ == 1) json += R"("role":"assistant",)";
    json += job_.stream ? R"("content":)" : R"("refusal":null,"content":)";
    if (delta.content.empty() && (!delta.calls.empty() || (job_.stream && !delta.reasoning.empty()))) {
        json += "null";
    } else {
        append_string(json, delta.content);
    }
    if (!delta.reasoning.empty()) {
        json += R"(,"reasoning_content":)";
        append_string(json, delta.reasoning);
    }
    if (!delta.calls.empty()) {
        json += R"(,"tool_calls":[)";
        for (const Delta::Call& call : delta.calls) write_call(json, call);
        json += ']';
    }
    json += '}';
}

void Choice::write_call(std::string& json, const Delta::Call& call) const {
    separate(json);
    json += '{';
    if (job_.stream) json.append(R"("index":)").append(std::to_string(call.index)).append(",");
    if (call.name.empty()) {
        json += R"("function":{)";
    } else {
        const bool is_short = job_.layout.markup.is_mistral();
        json.append(R"("id":")").append(is_short ? random_id().substr(0, mistral_id_length) : "call_" + random_id());
        json += R"(","type":"function","function":{"name":)";
        append_string(json, call.name);
        json += ',';
    }
    json += R"("arguments":)";
    append_string(json, call.arguments);
    json += "}}";
}

std::string_view Choice::finish_reason() const {
    if (!finish_) return "null";
    if (finish_ == Finish::length) return R"("length")";
    return parser_.has_calls() ? R"("tool_calls")" : R"("stop")";
}

}  // namespace baton::openai
