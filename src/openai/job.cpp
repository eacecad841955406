#include "openai/job.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "http/error_response.hpp"
#include "openai/answer_grammar.hpp"
#include "openai/conversation.hpp"
#include "openai/disaggregation.hpp"
#include "openai/options.hpp"
#include "openai/prompt.hpp"

namespace baton::openai {
namespace {

constexpr std::uint32_t default_completion_tokens = 16;
constexpr std::size_t max_choices_in_all = 1024;
constexpr std::size_t max_echoed_entries = 1 << 20;

/// The answer's length as the client asked for it.
struct Length {
    std::string_view param = "max_completion_tokens";
    std::optional<std::int64_t> most;
};

Length read_length(Fields& request, std::int64_t shortest) {
    constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();
    Length length;
    length.most = request.integer(length.param, shortest, largest);
    const auto older = request.integer("max_tokens", shortest, largest);
    return length.most ? length : Length{"max_tokens", older};
}

/// Adds the request for one prompt, with an answer that fits the context.
OrRefusal<> add_request(Tokens prompt, const Length& length, const ServedModel& model, Job& job) {
    const bool is_chat = job.endpoint == Endpoint::chat;
    const std::string_view param = is_chat ? "messages" : "prompt";
    if (prompt.empty()) return refusal(param, "the prompt is empty");
    const auto room = std::int64_t{model.context_limit} - std::ssize(prompt);
    if (room < (length.most == 0 ? 0 : 1)) return prompt_too_long(param, model.context_limit);

    const std::int64_t usual =
        is_chat ? room : std::max<std::int64_t>(default_completion_tokens, job.options.min_tokens);
    const std::int64_t most = length.most.value_or(std::min(usual, room));
    if (most > room) {
        return refusal(length.param,
                       std::format("{} is {}, but the prompt's {} tokens leave only {} of this server's context of {}",
                                   length.param, most, prompt.size(), room, model.context_limit),
                       context_exceeded);
    }
    if (job.options.min_tokens > most) {
        return refusal("min_tokens", std::format("min_tokens is more than the {} that the answer may have", most));
    }
    generation::Request& request = job.requests.emplace_back(job.options);
    request.prompt = std::move(prompt);
    request.max_tokens = most;
    return {};
}

OrRefusal<> prepare_chat(Fields& request, const ServedModel& model, Job& job) {
    request.allow_only("echo", {"false"});
    const Length length = read_length(request, 1);
    const Tools tools = read_tools(request);
    ChatImages images;
    const json::object variables = read_conversation(request, tools, model, images);
    const auto format = read_response_format(request);
    BATON_TRY(request.finish());

    BATON_LET(text, render_chat(variables, model));
    job.layout = {.markup = model.markup, .thinking = thinking_after(text, model.markup)};
    expect_calls(tools, job.layout);
    BATON_TRY(add_grammar(format, tools, 1, model, job));
    if (!images.empty()) {
        job.add_images = [images = std::move(images), text = std::move(text), length, &model](
                             Job& to, const ImageSources& sources) -> OrRefusal<> {
            generation::Request read;
            BATON_TRY(images.fill(read, text, model, sources));
            BATON_TRY(add_request(std::move(read.prompt), length, model, to));
            to.requests.back().images = std::move(read.images);
            return {};
        };
        return {};
    }
    BATON_LET(tokens, tokenize(text, "messages", model.context_limit, model));
    return add_request(std::move(tokens), length, model, job);
}

OrRefusal<> prepare_completions(Fields& request, const ServedModel& model, Job& job) {
    request.allow_only("tools", {"[]"});
    const bool echo = request.flag("echo").value_or(false);
    const Length length = read_length(request, echo ? 0 : 1);
    const auto prompts = read_prompts(request);
    const auto format = read_response_format(request);
    BATON_TRY(request.finish());
    if (prompts.size() * job.options.choices > max_choices_in_all) {
        return refusal("prompt", std::format("the number of prompts times n is more than {}", max_choices_in_all));
    }

    BATON_TRY(add_grammar(format, {}, prompts.size(), model, job));
    job.options.score_prompt = echo && (job.options.top_logprobs || length.most == 0);
    std::size_t echoed = 0;
    for (const json::value& prompt : prompts) {
        BATON_LET(tokens, completion_prompt(prompt, model));
        if (echo) {
            echoed += tokens.size() * job.options.choices * (1 + job.options.top_logprobs.value_or(0));
            if (echoed > max_echoed_entries) {
                return refusal("echo", std::format("echo would repeat more than {} tokens and alternatives in all",
                                                   max_echoed_entries));
            }
            job.echoes.push_back(
                {prompt.is_string() ? std::string(prompt.get_string()) : detokenize(tokens, model), tokens});
        }
        BATON_TRY(add_request(std::move(tokens), length, model, job));
    }
    return {};
}

}  // namespace

OrRefusal<Job> prepare_job(Endpoint endpoint, std::string_view body, const ServedModel& model) {
    json::monotonic_resource memory;
    BATON_LET(document, parse_body(body, model, memory));
    Fields request(document);
    request.text("model");
    const bool is_chat = endpoint == Endpoint::chat;
    Job job{.endpoint = endpoint};
    read_options(request, model.vocabulary->size(), job);
    read_step(request, job);
    BATON_TRY(is_chat ? prepare_chat(request, model, job) : prepare_completions(request, model, job));
    return job;
}

http::Response unknown_model(std::string_view asked, const ServedModel& model) {
    const std::string message =
        std::format("there is no model '{:.200}' here; ask for '{}' or 'default'", asked, model.name);
    return http::error_response(404, message, "model", "model_not_found");
}

}  // namespace baton::openai
