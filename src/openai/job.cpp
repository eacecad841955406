#include "openai/job.hpp"

#include <algorithm>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <limits>

#include "base/error.hpp"
#include "base/random.hpp"
#include "http/error_response.hpp"
#include "openai/conversation.hpp"
#include "openai/options.hpp"

namespace baton::openai {
namespace {

using generation::Token;
using Tokens = std::vector<Token>;

constexpr std::size_t max_json_depth = 64;
constexpr std::uint32_t default_completion_tokens = 16;
constexpr std::string_view context_exceeded = "context_length_exceeded";

std::unexpected<http::Response> refuse(std::string_view param, std::string_view message, std::string_view code = {}) {
    return std::unexpected(http::error_response(400, message, param, code));
}

OrRefusal<json::value> parse_body(std::string_view body, json::monotonic_resource& memory) {
    json::parse_options options;
    options.max_depth = max_json_depth;
    options.numbers = json::number_precision::precise;
    boost::system::error_code error;
    json::value value = json::parse(body, error, &memory, options);
    if (error == json::error::too_deep) return refuse("", std::format("the body nests deeper than {}", max_json_depth));
    if (error) return refuse("", "the body is not valid JSON in UTF-8: " + error.message());
    return value;
}

std::unexpected<http::Response> prompt_too_long(std::string_view param, const ServedModel& model) {
    return refuse(param,
                  std::format("the prompt leaves no room for an answer in this server's context of {} tokens",
                              model.context_limit),
                  context_exceeded);
}

OrRefusal<Tokens> tokenize(std::string_view text, std::string_view param, const ServedModel& model) {
    auto tokens = model.vocabulary->tokenize(text, model.context_limit);
    if (tokens) return std::move(*tokens);
    if (tokens.error().code == Errc::out_of_range) return prompt_too_long(param, model);
    return std::unexpected(http::error_response(tokens.error(), param));
}

/// The template writes any beginning token itself, so none is added.
OrRefusal<Tokens> chat_prompt(const json::object& variables, const ServedModel& model) {
    const auto text = model.chat_template->render(variables);
    if (text) return tokenize(*text, "messages", model);
    return std::unexpected(
        http::error_response(text.error(), text.error().code == Errc::invalid_argument ? "messages" : ""));
}

OrRefusal<Tokens> completion_prompt(const json::value* prompt, const ServedModel& model) {
    const auto* list = prompt != nullptr ? prompt->if_array() : nullptr;
    if (list != nullptr && !list->empty() && (list->front().is_string() || list->front().is_array())) {
        if (list->size() > 1) return refuse("prompt", "a list of several prompts is not supported");
        prompt = &list->front();
        list = prompt->if_array();
    }
    if (prompt != nullptr && prompt->is_string()) {
        BATON_LET(tokens, tokenize(prompt->get_string(), "prompt", model));
        model.vocabulary->add_bos(tokens);
        return std::move(tokens);
    }
    if (list == nullptr) return refuse("prompt", "prompt must be a string or a list of token ids");
    if (list->size() > model.context_limit) return prompt_too_long("prompt", model);
    const auto last_token = static_cast<std::int64_t>(model.vocabulary->size()) - 1;
    Tokens tokens;
    for (const json::value& item : *list) {
        const auto token = whole_number(item, 0, last_token);
        if (!token) {
            return refuse("prompt",
                          std::format("prompt[{}] must be a token id from 0 to {}", tokens.size(), last_token));
        }
        tokens.push_back(static_cast<Token>(*token));
    }
    return tokens;
}

/// The answer's length as the client asked for it.
struct Length {
    std::string_view param = "max_completion_tokens";
    std::optional<std::int64_t> most;
    std::int64_t least = 0;
};

Length read_length(Fields& request) {
    constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();
    Length length{.least = request.integer("min_tokens", 0, largest).value_or(0)};
    length.most = request.integer(length.param, 1, largest);
    const auto older = request.integer("max_tokens", 1, largest);
    return length.most ? length : Length{"max_tokens", older, length.least};
}

OrRefusal<> fit_to_context(const Length& length, const ServedModel& model, Job& job) {
    const bool is_chat = job.endpoint == Endpoint::chat;
    const std::string_view param = is_chat ? "messages" : "prompt";
    const std::size_t prompt = job.request.prompt.size();
    if (prompt == 0) return refuse(param, "the prompt is empty");
    if (prompt >= model.context_limit) return prompt_too_long(param, model);

    const auto room = static_cast<std::int64_t>(model.context_limit - prompt);
    const std::int64_t usual = is_chat ? room : std::max<std::int64_t>(default_completion_tokens, length.least);
    const std::int64_t most = length.most.value_or(std::min(usual, room));
    if (most > room) {
        return refuse(length.param,
                      std::format("{} is {}, but the prompt's {} tokens leave only {} of this server's context of {}",
                                  length.param, most, prompt, room, model.context_limit),
                      context_exceeded);
    }
    if (length.least > most) {
        return refuse("min_tokens", std::format("min_tokens is more than the {} that the answer may have", most));
    }
    job.request.max_tokens = most;
    job.request.min_tokens = length.least;
    return {};
}

}  // namespace

OrRefusal<Job> prepare_job(Endpoint endpoint, std::string_view body, const ServedModel& model) {
    json::monotonic_resource memory;
    BATON_LET(document, parse_body(body, memory));
    Fields request(document);
    if (const auto name = request.text("model"); name && !model.answers_to(*name)) {
        return std::unexpected(unknown_model(*name, model));
    }

    const bool is_chat = endpoint == Endpoint::chat;
    Job job{.endpoint = endpoint};
    read_options(request, model.vocabulary->size(), job);
    const Length length = read_length(request);
    const json::object variables = is_chat ? read_conversation(request, model.context_limit) : json::object();
    const json::value* prompt = is_chat ? nullptr : request.any("prompt");
    BATON_TRY(request.finish());

    BATON_LET(tokens, is_chat ? chat_prompt(variables, model) : completion_prompt(prompt, model));
    job.request.prompt = std::move(tokens);
    BATON_TRY(fit_to_context(length, model, job));
    job.request.id = (is_chat ? "chatcmpl-" : "cmpl-") + random_id();
    return job;
}

http::Response unknown_model(std::string_view asked, const ServedModel& model) {
    const std::string message =
        std::format("there is no model '{:.200}' here; ask for '{}' or 'default'", asked, model.name);
    return http::error_response(404, message, "model", "model_not_found");
}

}  // namespace baton::openai
