#include "openai/tokenizer_routes.hpp"

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "base/error.hpp"
#include "openai/conversation.hpp"
#include "openai/prompt.hpp"

namespace baton::openai {
namespace {

/// Clients count a text to learn how much of it to cut, so it may be longer than the context.
std::size_t max_tokens(const ServedModel& model) { return std::max<std::size_t>(model.context_limit, 1 << 18); }

OrRefusal<Tokens> tokens_of_chat(Fields& request, const ServedModel& model) {
    request.allow_only("add_special_tokens", {"false"});
    ChatImages images;
    const json::object variables = read_conversation(request, read_tools(request), model, images);
    if (!images.empty()) request.refuse("messages", "has an image, which has no token ids");
    BATON_TRY(request.finish());
    BATON_LET(text, render_chat(variables, model));
    return tokenize(text, "messages", max_tokens(model), model);
}

OrRefusal<Tokens> tokens_of_prompt(Fields& request, const ServedModel& model) {
    const auto text = request.text("prompt");
    if (!text) request.refuse("prompt", "or messages is required");
    const bool adds = request.flag("add_special_tokens").value_or(true);
    BATON_TRY(request.finish());
    BATON_LET(tokens, tokenize(*text, "prompt", max_tokens(model), model));
    if (adds) model.vocabulary->add_bos(tokens);
    return std::move(tokens);
}

http::Response ok(const json::object& body) { return {.body = json::serialize(body)}; }

}  // namespace

OrRefusal<http::Response> answer_tokenize(std::string_view body, const ServedModel& model) {
    json::monotonic_resource memory;
    BATON_LET(document, parse_body(body, model, memory));
    Fields request(document);
    request.text("model");
    request.allow_only("return_token_strs", {"false"});
    const bool is_chat = request.any("messages") != nullptr;
    BATON_LET(tokens, is_chat ? tokens_of_chat(request, model) : tokens_of_prompt(request, model));
    return ok({{"count", tokens.size()},
               {"max_model_len", model.context_limit},
               {"tokens", json::array(tokens.begin(), tokens.end())}});
}

OrRefusal<http::Response> answer_detokenize(std::string_view body, const ServedModel& model) {
    json::monotonic_resource memory;
    BATON_LET(document, parse_body(body, model, memory));
    Fields request(document);
    request.text("model");
    if (request.any("tokens") == nullptr) request.refuse("tokens", "is required");
    const auto list = request.list("tokens", max_tokens(model));
    BATON_TRY(request.finish());
    BATON_LET(tokens, read_token_ids(list, "tokens", model));
    return ok({{"prompt", detokenize(tokens, model)}});
}

http::Response tokenizer_info(const ServedModel& model) {
    const auto or_null = [](std::string_view text) { return text.empty() ? json::value() : json::value(text); };
    return ok({{"bos_token", or_null(model.vocabulary->bos_text())},
               {"eos_token", or_null(model.vocabulary->eos_text())},
               {"chat_template", or_null(model.vocabulary->chat_template())}});
}

}  // namespace baton::openai
