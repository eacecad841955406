#include "measure/serving/load/protocol.hpp"

#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "measure/serving/results/saved_run.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

constexpr std::size_t max_refusal_bytes = 64 << 10;

/// What the JSON pointer names, or null.
const json::value& at(const json::value& root, std::string_view pointer) {
    static const json::value none;
    boost::system::error_code absent;
    const json::value* found = root.find_pointer(pointer, absent);
    return found != nullptr ? *found : none;
}

std::string_view text_at(const json::value& root, std::string_view pointer) {
    const json::string* text = at(root, pointer).if_string();
    return text != nullptr ? std::string_view(*text) : std::string_view();
}

std::optional<std::uint32_t> count_at(const json::value& root, std::string_view pointer) {
    boost::system::error_code not_a_count;
    const auto count = at(root, pointer).to_number<std::uint32_t>(not_a_count);
    return not_a_count ? std::nullopt : std::optional(count);
}

/// Null if it is not JSON.
json::value parse(std::string_view text, json::storage_ptr memory = {}) {
    boost::system::error_code malformed;
    return json::parse(text, malformed, std::move(memory));
}

std::string error_message(std::string_view body) {
    const json::value parsed = parse(body);
    const std::string_view message = text_at(parsed, "/error/message");
    return printable(message.empty() ? body : message);
}

http::Headers credentials(const Target& target) {
    if (target.api_key.empty()) return {};
    return {{"Authorization", "Bearer " + target.api_key}};
}

json::array messages(std::span<const Turn> turns, std::span<const std::string> answers) {
    json::array list;
    for (std::size_t i = 0; i < turns.size(); ++i) {
        list.push_back({{"role", "user"}, {"content", words_of(turns[i].made_up) + turns[i].text}});
        if (i < answers.size()) list.push_back({{"role", "assistant"}, {"content", answers[i]}});
    }
    return list;
}

void take_usage(Sample& sample, const json::value& usage) {
    const auto input = count_at(usage, "/prompt_tokens");
    const auto output = count_at(usage, "/completion_tokens");
    if (!input || !output) return;
    sample.input_tokens = *input;
    sample.output_tokens = *output;
    sample.counted_by_server = true;
    sample.cached_tokens = count_at(usage, "/prompt_tokens_details/cached_tokens");
}

}  // namespace

http::Request models_request(const Target& target) { return {.path = "/v1/models", .headers = credentials(target)}; }

Result<std::string> first_model(const http::Response& response) {
    if (response.status != 200)
        return fail(Errc::protocol, "HTTP {}: {}", response.status, error_message(response.body));
    std::string name(text_at(parse(response.body), "/data/0/id"));
    if (name.empty()) return fail(Errc::protocol, "the list is empty");
    return name;
}

http::Request turn_request(const Target& target, std::span<const Turn> turns, std::span<const std::string> answers) {
    const Turn& turn = turns.back();
    json::object body = std::move(parse(target.common_fields).as_object());
    body.emplace("model", target.model);
    body.emplace("max_tokens", turn.output_tokens);
    body["stream"] = true;
    body.emplace("stream_options", json::object{{"include_usage", true}});
    if (target.chat) {
        body["messages"] = messages(turns, answers);
    } else if (turn.made_up.empty()) {
        body["prompt"] = turn.text;
    } else {
        const std::vector<std::int32_t> tokens = tokens_of(turn.made_up, target.token_range);
        body["prompt"] = json::array(tokens.begin(), tokens.end());
    }
    return {.method = "POST", .path = target.path, .headers = credentials(target), .body = json::serialize(body)};
}

bool ReplyReader::take_body(std::string_view piece, double at_s) {
    if (status_ != 200) return refusal_.append(piece).size() < max_refusal_bytes;
    const Result<> fed = parser_.feed(piece, [&](std::string_view data) { take_event(data, at_s); });
    if (!fed) sample_.error = fed.error().message;
    return sample_.ok();
}

void ReplyReader::take_event(std::string_view data, double at_s) {
    if (done_ || !sample_.ok()) return;
    if (data == "[DONE]") {
        done_ = true;
        return;
    }
    std::array<unsigned char, 4096> buffer;
    json::monotonic_resource memory(buffer.data(), buffer.size());
    const json::value chunk = parse(data, &memory);
    if (!chunk.is_object() || !at(chunk, "/error").is_null()) {
        sample_.error = (chunk.is_object() ? "error event: " : "malformed event: ") + error_message(data);
        return;
    }
    if (const json::value& usage = at(chunk, "/usage"); usage.is_object()) take_usage(sample_, usage);
    if (const json::object* baton = at(chunk, "/baton").if_object()) sample_.hand_off = read_hand_off(*baton);

    const json::value& choice = at(chunk, "/choices/0");
    if (!choice.is_object()) return;
    const json::value& delta = at(choice, "/delta");
    const std::string_view text = delta.is_object() ? text_at(delta, "/content") : text_at(choice, "/text");
    const bool closes = !at(choice, "/finish_reason").is_null();
    const bool empty = text.empty() && text_at(delta, "/reasoning_content").empty() &&
                       text_at(delta, "/reasoning").empty() && at(delta, "/tool_calls/0").is_null();
    finished_ = finished_ || closes;
    sample_.text += text;
    if (empty && closes) {
        empty_close_s_ = at_s;
    } else if (!empty || !sample_.token_s.empty() || at(delta, "/role").is_null()) {
        sample_.token_s.push_back(at_s);
    }
}

void ReplyReader::finish(const Result<>& outcome) {
    std::vector<double>& times = sample_.token_s;
    if (empty_close_s_ &&
        (times.empty() || (times.size() < sample_.output_tokens && *empty_close_s_ >= times.back()))) {
        times.push_back(*empty_close_s_);
    }
    if (!sample_.counted_by_server) sample_.output_tokens = times.size();
    if (!sample_.ok()) return;
    if (status_ != 200) {
        sample_.error = std::format("HTTP {}: {}", status_, error_message(refusal_));
    } else if (!outcome && !done_) {
        sample_.error = outcome.error().message;
    } else if (times.empty()) {
        sample_.error = "the reply streamed no token";
    } else if (!finished_ && !done_) {
        sample_.error = "the stream ended before the answer did";
    }
}

}  // namespace baton::measure
