#include "model/support/metadata.hpp"

#include <ggml-cpp.h>
#include <llama.h>

#include <format>
#include <vector>

namespace baton::model::testing {

std::string tiny_metadata(const Edit& edit) {
    if (!edit) return read_metadata(BATON_TINY_MODEL).value();
    const gguf_context_ptr metadata(gguf_init_empty());
    gguf_set_kv(metadata.get(), gguf_context_ptr(gguf_init_from_file(BATON_TINY_MODEL, {.no_alloc = true})).get());
    edit(metadata.get());
    std::string bytes(gguf_get_meta_size(metadata.get()), '\0');
    gguf_get_meta_data(metadata.get(), bytes.data());
    return bytes;
}

std::shared_ptr<const Vocabulary> tiny_vocabulary(const Edit& edit) {
    return Vocabulary::load(tiny_metadata(edit)).value();
}

void use_sentencepiece(gguf_context* metadata) {
    std::vector<std::string> texts;
    std::vector<std::int32_t> types;
    const auto add = [&](llama_token_type type, std::initializer_list<std::string> more) {
        texts.insert(texts.end(), more);
        types.resize(texts.size(), type);
    };
    add(LLAMA_TOKEN_TYPE_UNKNOWN, {"<unk>"});
    add(LLAMA_TOKEN_TYPE_CONTROL, {"<s>", "</s>", "<|endoftext|>", "<|im_start|>", "<|im_end|>"});
    add(LLAMA_TOKEN_TYPE_USER_DEFINED, {"<think>"});
    add(LLAMA_TOKEN_TYPE_NORMAL, {"▁", "t", "h", "e", "▁t", "he", "▁the"});
    for (int byte = 0; byte < 256; ++byte) add(LLAMA_TOKEN_TYPE_BYTE, {std::format("<0x{:02X}>", byte)});
    std::vector<const char*> pointers;
    pointers.reserve(texts.size());
    for (const std::string& text : texts) pointers.push_back(text.c_str());

    gguf_set_val_str(metadata, "general.name", "phi-3");  // llama.cpp decides by name which tokens swallow space.
    gguf_set_val_str(metadata, "tokenizer.ggml.model", "llama");
    gguf_set_arr_str(metadata, "tokenizer.ggml.tokens", pointers.data(), pointers.size());
    gguf_set_arr_data(metadata, "tokenizer.ggml.token_type", GGUF_TYPE_INT32, types.data(), types.size());
    gguf_set_val_u32(metadata, "tokenizer.ggml.bos_token_id", 1);
    gguf_set_val_u32(metadata, "tokenizer.ggml.eos_token_id", 2);
    gguf_set_val_bool(metadata, "tokenizer.ggml.add_bos_token", true);
}

}  // namespace baton::model::testing
