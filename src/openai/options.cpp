#include "openai/options.hpp"

#include <charconv>
#include <cmath>
#include <format>
#include <limits>
#include <span>

#include "base/random.hpp"

namespace baton::openai {
namespace {

constexpr std::size_t max_stops = 32;
constexpr std::size_t max_stop_bytes = 1024;
constexpr std::size_t max_salt_bytes = 256;
constexpr std::size_t max_logit_biases = 1024;
constexpr double max_bias = 100;
constexpr std::int64_t max_top_logprobs = 20;

std::vector<generation::LogitBias> read_logit_bias(Fields& request, std::size_t vocabulary_size) {
    std::vector<generation::LogitBias> biases;
    const json::object* object = request.object("logit_bias");
    if (object == nullptr) return biases;
    for (const auto& member : *object) {
        const std::string_view key = member.key();
        std::uint32_t token = 0;
        const auto parsed = std::from_chars(key.begin(), key.end(), token);
        const bool is_token = parsed.ec == std::errc() && parsed.ptr == key.end() && token < vocabulary_size;
        const bool is_bias = member.value().is_number() && std::abs(member.value().to_number<double>()) <= max_bias;
        if (!is_token || !is_bias || biases.size() == max_logit_biases) {
            request.refuse("logit_bias", std::format("must map up to {} token ids below {} to numbers from {} to {}",
                                                     max_logit_biases, vocabulary_size, -max_bias, max_bias));
            break;
        }
        biases.push_back({static_cast<generation::Token>(token), member.value().to_number<float>()});
    }
    return biases;
}

std::uint64_t read_seed(Fields& request) {
    const json::value* seed = request.any("seed");
    if (seed == nullptr) return random_u64();
    if (seed->is_uint64()) return seed->get_uint64();
    using Limits = std::numeric_limits<std::int64_t>;
    return request.integer("seed", Limits::min(), Limits::max()).value_or(0);
}

generation::Sampling read_sampling(Fields& request, std::size_t vocabulary_size) {
    generation::Sampling sampling;
    const auto read = [&](std::string_view name, double least, double most, float& value) {
        value = request.number(name, least, most).value_or(value);
    };
    read("temperature", 0, 100, sampling.temperature);
    read("top_p", 0, 1, sampling.top_p);
    read("min_p", 0, 1, sampling.min_p);
    read("repetition_penalty", 0.01, 100, sampling.repetition_penalty);
    read("presence_penalty", -2, 2, sampling.presence_penalty);
    read("frequency_penalty", -2, 2, sampling.frequency_penalty);
    // Clients turn it off with -1 as well as with 0.
    const std::int64_t top_k = request.integer("top_k", -1, std::numeric_limits<std::int32_t>::max()).value_or(0);
    sampling.top_k = std::max<std::int64_t>(top_k, 0);
    sampling.logit_bias = read_logit_bias(request, vocabulary_size);
    sampling.seed = read_seed(request);
    return sampling;
}

std::vector<std::string> read_stops(Fields& request) {
    std::vector<std::string> stops;
    const json::value* value = request.any("stop");
    if (value == nullptr) return stops;
    const auto items = value->is_array() ? std::span<const json::value>(value->get_array()) : std::span(value, 1);
    for (const json::value& item : items) {
        if (items.size() > max_stops || !item.is_string() || item.get_string().size() > max_stop_bytes) {
            request.refuse("stop", std::format("must be a string of up to {} bytes, or a list of up to {} of them",
                                               max_stop_bytes, max_stops));
            break;
        }
        if (!item.get_string().empty()) stops.emplace_back(item.get_string());
    }
    return stops;
}

std::optional<std::uint32_t> read_top_logprobs(Fields& request, Endpoint endpoint) {
    if (endpoint == Endpoint::completions) {
        const json::value* value = request.any("logprobs");
        if (value != nullptr && *value == false) return std::nullopt;
        return request.integer("logprobs", 0, max_top_logprobs);
    }
    const std::int64_t count = request.integer("top_logprobs", 0, max_top_logprobs).value_or(0);
    if (request.flag("logprobs").value_or(false)) return count;
    if (count > 0) request.refuse("top_logprobs", "needs logprobs to be true");
    return std::nullopt;
}

std::string read_cache_salt(Fields& request) {
    const std::string_view salt = request.text("cache_salt").value_or("");
    if (salt.size() > max_salt_bytes)
        request.refuse("cache_salt", std::format("must have at most {} bytes", max_salt_bytes));
    return std::string(salt);
}

void read_streaming(Fields& request, Job& job) {
    job.stream = request.flag("stream").value_or(false);
    const json::value* value = request.any("stream_options");
    if (value == nullptr) return;
    Fields options(*value, "stream_options");
    job.usage_at_end = options.flag("include_usage").value_or(false);
    job.usage_in_each_chunk = options.flag("continuous_usage_stats").value_or(false) && job.usage_at_end;
    options.ignore({"include_obfuscation"});
    request.include(options.finish());
}

/// Any option that is named nowhere is refused whatever its value.
void accept_idle_options(Fields& request) {
    request.ignore({"user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key",
                    "prompt_cache_retention"});
    for (const char* name : {"best_of", "length_penalty"}) request.allow_only(name, {"1"});
    for (const char* name : {"functions", "stop_token_ids"}) request.allow_only(name, {"[]"});
    request.allow_only("function_call", {R"("none")", R"("auto")"});
    for (const char* name : {"use_beam_search", "include_stop_str_in_output", "continue_final_message"}) {
        request.allow_only(name, {"false"});
    }
    request.allow_only("suffix", {R"("")"});
    request.allow_only("modalities", {R"(["text"])"});
    request.allow_only("skip_special_tokens", {"true"});
}

}  // namespace

void read_options(Fields& request, std::size_t vocabulary_size, Job& job) {
    job.options.sampling = read_sampling(request, vocabulary_size);
    job.options.min_tokens = request.integer("min_tokens", 0, std::numeric_limits<std::int32_t>::max()).value_or(0);
    job.options.ignore_eos = request.flag("ignore_eos").value_or(false);
    job.options.top_logprobs = read_top_logprobs(request, job.endpoint);
    job.options.cache_scope = read_cache_salt(request);
    job.options.choices = request.integer("n", 1, generation::max_choices).value_or(1);
    job.stops = read_stops(request);
    read_streaming(request, job);
    accept_idle_options(request);
}

}  // namespace baton::openai
