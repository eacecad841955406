#include "openai/disaggregation.hpp"

#include <boost/json/serialize.hpp>
#include <ctime>
#include <limits>

#include "http/error_response.hpp"
#include "openai/fields.hpp"

namespace baton::openai {
namespace {

constexpr std::string_view param = "disaggregated_params";

/// All of the reply but the context's own part.
json::object context_reply(const Job& job, const ServedModel& model) {
    const bool is_chat = job.endpoint == Endpoint::chat;
    const generation::Request& request = job.requests.front();
    // TensorRT-LLM's proxy goes on to the second step only after "length" or "not_finished".
    json::object choice{{"index", 0}, {"logprobs", nullptr}, {"finish_reason", "length"}};
    if (is_chat) {
        choice["message"] = {{"role", "assistant"}, {"content", ""}};
    } else {
        choice["text"] = "";
    }
    choice[param] = {{"request_type", "context_only"}, {"first_gen_tokens", json::array()}};
    if (job.step.proxy_id) choice[param].as_object()["disagg_request_id"] = *job.step.proxy_id;

    const std::size_t tokens = request.prompt.size();
    json::object reply{{"id", job.options.id},
                       {"object", is_chat ? "chat.completion" : "text_completion"},
                       {"created", std::time(nullptr)},
                       {"model", model.name},
                       {"usage", {{"prompt_tokens", tokens}, {"completion_tokens", 0}, {"total_tokens", tokens}}}};
    reply["choices"].emplace_array().emplace_back(std::move(choice));
    if (request.images.empty()) reply["prompt_token_ids"] = json::array(request.prompt.begin(), request.prompt.end());
    return reply;
}

}  // namespace

void read_step(Fields& request, Job& job) {
    const json::value* given = request.any(param);
    if (given == nullptr) return;
    Fields params(*given, std::string(param));
    const auto type = params.text("request_type");
    const auto state = params.text("encoded_opaque_state");
    job.step.proxy_id = params.integer("disagg_request_id", 0, std::numeric_limits<std::int64_t>::max());
    // Prefill never samples.
    for (const std::string_view name : {"first_gen_tokens", "first_gen_log_probs", "draft_tokens"}) {
        params.allow_only(name, {"[]"});
    }
    // Only the state says where the context is.
    params.ignore({"ctx_request_id", "ctx_dp_rank", "ctx_info_endpoint", "ctx_usage", "conversation_id",
                   "schedule_style", "orig_elapsed_s"});
    if (type == "context_only") {
        job.step.kind = Step::Kind::context;
        if (job.stream) request.refuse("stream", "must be false in a context_only request");
    } else if (type == "generation_only") {
        job.step.kind = Step::Kind::generation;
        job.step.state = state.value_or("");
        if (!state) params.refuse("encoded_opaque_state", "must be that of the reply to a context_only request");
        // The messages are rendered again, and the state is good only if that gives the same tokens.
        if (job.endpoint == Endpoint::chat) request.ignore({"prompt_token_ids"});
    } else if (type != "context_and_generation") {
        params.refuse("request_type", "must be context_only, generation_only or context_and_generation");
    }
    request.include(params.finish());
}

OrRefusal<> check_step(const Job& job, const generation::TwoSteps* steps) {
    if (job.step.kind == Step::Kind::both) return {};
    if (steps == nullptr) return refusal(param, "a router does both steps itself; send this to a worker of no router");
    if (job.requests.size() != 1) return refusal("prompt", "a request with disaggregated_params has one prompt");
    return {};
}

generation::Ticket answer_context(Job job, const ServedModel& model, generation::TwoSteps& steps, http::Reply& reply,
                                  std::function<void()> on_complete) {
    auto done = [body = context_reply(job, model), &reply,
                 on_complete = std::move(on_complete)](const Result<generation::Context>& context) mutable {
        if (context) {
            json::object& params = body["choices"].at(0).at(param).as_object();
            params["ctx_request_id"] = context->id;
            params["encoded_opaque_state"] = context->state;
        }
        reply.send(context ? http::Response{.body = json::serialize(body)} : http::error_response(context.error()));
        on_complete();
    };
    return steps.read_context(std::move(job.requests.front()), std::move(done));
}

}  // namespace baton::openai
