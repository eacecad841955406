#include "openai/prompt.hpp"

#include "base/error.hpp"
#include "http/error_response.hpp"
#include "openai/utf8_decoder.hpp"

namespace baton::openai {

std::unexpected<http::Response> prompt_too_long(std::string_view param, std::size_t limit) {
    return refusal(param,
                   std::format("the prompt leaves no room for an answer in this server's context of {} tokens", limit),
                   context_exceeded);
}

OrRefusal<Tokens> tokenize(std::string_view text, std::string_view param, std::size_t limit, const ServedModel& model) {
    auto tokens = model.vocabulary->tokenize(text, limit);
    if (tokens) return std::move(*tokens);
    if (tokens.error().code == Errc::out_of_range) {
        return refusal(param, std::format("the prompt has more than the {} tokens that this server takes", limit),
                       context_exceeded);
    }
    return std::unexpected(http::error_response(tokens.error(), param));
}

std::string detokenize(const Tokens& tokens, const ServedModel& model) {
    std::string text;
    Utf8Decoder decoder;
    for (const generation::Token token : tokens) decoder.push(model.vocabulary->piece(token), text);
    decoder.finish(text);
    return text;
}

OrRefusal<Tokens> read_token_ids(std::span<const json::value> list, std::string_view param, const ServedModel& model) {
    const auto last_token = static_cast<std::int64_t>(model.vocabulary->size()) - 1;
    Tokens tokens;
    for (const json::value& item : list) {
        const auto token = whole_number(item, 0, last_token);
        if (!token) {
            return refusal(param,
                           std::format("{}[{}] must be a token id from 0 to {}", param, tokens.size(), last_token));
        }
        tokens.push_back(static_cast<generation::Token>(*token));
    }
    return tokens;
}

OrRefusal<std::string> render_chat(const json::object& variables, const ServedModel& model) {
    auto text = model.chat_template->render(variables);
    if (text) return std::move(*text);
    return std::unexpected(
        http::error_response(text.error(), text.error().code == Errc::invalid_argument ? "messages" : ""));
}

std::span<const json::value> read_prompts(Fields& request) {
    const json::value* prompt = request.any("prompt");
    if (prompt == nullptr) {
        request.refuse("prompt", "is required");
        return {};
    }
    const json::array* list = prompt->if_array();
    if (list != nullptr && !list->empty() && (list->front().is_string() || list->front().is_array())) return *list;
    return {prompt, 1};
}

OrRefusal<Tokens> completion_prompt(const json::value& prompt, const ServedModel& model) {
    if (prompt.is_string()) {
        BATON_LET(tokens, tokenize(prompt.get_string(), "prompt", model.context_limit, model));
        model.vocabulary->add_bos(tokens);
        return std::move(tokens);
    }
    if (!prompt.is_array())
        return refusal("prompt", "prompt must be a string, a list of token ids, or a list of those");
    if (prompt.get_array().size() > model.context_limit) return prompt_too_long("prompt", model.context_limit);
    return read_token_ids(prompt.get_array(), "prompt", model);
}

}  // namespace baton::openai
