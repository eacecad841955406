#include "openai/logprobs.hpp"

#include <algorithm>
#include <format>

#include "openai/json_text.hpp"
#include "openai/utf8_decoder.hpp"

namespace baton::openai {
namespace {

using generation::Alternative;

/// A token's text, or OpenAI's "bytes:\xe2\x82" for one that is not whole characters.
std::string name_of(std::string_view piece) {
    std::string name;
    Utf8Decoder().push(piece, name);
    if (name == piece) return name;
    name = "bytes:";
    for (const unsigned char byte : piece) name += std::format("\\x{:02x}", byte);
    return name;
}

/// Leaves the object open.
void open_chat_entry(std::string& list, std::string_view piece, float logprob) {
    separate(list);
    list += R"({"token":)";
    append_string(list, name_of(piece));
    list += R"(,"logprob":)";
    append_logprob(list, logprob);
    list += R"(,"bytes":[)";
    for (const unsigned char byte : piece) {
        separate(list);
        list += std::to_string(byte);
    }
    list += ']';
}

}  // namespace

void Logprobs::add(const generation::Generated& generated, std::size_t text_offset) {
    endpoint_ == Endpoint::chat ? add_for_chat(generated) : add_for_completions(generated, text_offset);
}

void Logprobs::add_unscored(generation::Token token) {
    append_string(tokens_, name_of(vocabulary_.piece(token)));
    logprobs_ = alternatives_ = "null";
    offsets_ = "0";
}

void Logprobs::add_for_chat(const generation::Generated& generated) {
    open_chat_entry(tokens_, vocabulary_.piece(generated.token), generated.logprob);
    tokens_ += R"(,"top_logprobs":[)";
    for (const Alternative& alternative : generated.alternatives) {
        open_chat_entry(tokens_, vocabulary_.piece(alternative.token), alternative.logprob);
        tokens_ += '}';
    }
    tokens_ += "]}";
}

void Logprobs::add_for_completions(const generation::Generated& generated, std::size_t text_offset) {
    for (std::string* list : {&tokens_, &logprobs_, &alternatives_, &offsets_}) separate(*list);
    append_string(tokens_, name_of(vocabulary_.piece(generated.token)));
    append_logprob(logprobs_, generated.logprob);
    offsets_ += std::to_string(text_offset);

    // The chosen token is always among them. Two tokens may have one text, and a key may appear only once.
    std::vector<std::string_view> written;
    const auto write = [&](const Alternative& alternative) {
        const std::string_view piece = vocabulary_.piece(alternative.token);
        if (std::ranges::contains(written, piece)) return;
        written.push_back(piece);
        separate(alternatives_);
        append_string(alternatives_, name_of(piece));
        alternatives_ += ':';
        append_logprob(alternatives_, alternative.logprob);
    };
    alternatives_ += '{';
    std::ranges::for_each(generated.alternatives, write);
    write({generated.token, generated.logprob});
    alternatives_ += '}';
}

void Logprobs::move_to(std::string& out) {
    if (endpoint_ == Endpoint::chat) {
        out.append(R"({"content":[)").append(tokens_).append(R"(],"refusal":null})");
    } else {
        out += std::format(R"({{"tokens":[{}],"token_logprobs":[{}],"top_logprobs":[{}],"text_offset":[{}]}})", tokens_,
                           logprobs_, alternatives_, offsets_);
    }
    for (std::string* list : {&tokens_, &logprobs_, &alternatives_, &offsets_}) list->clear();
}

}  // namespace baton::openai
