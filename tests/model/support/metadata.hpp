#pragma once

#include <gguf.h>

#include <functional>
#include <memory>
#include <string>

#include "model/vocabulary.hpp"

namespace baton::model::testing {

// In the tiny model each byte is its own token, and these come last.
constexpr Token end_of_text = 272;
constexpr Token im_start = 273;
constexpr Token im_end = 274;

using Edit = std::function<void(gguf_context*)>;

/// The tiny model's metadata after `edit`, as the bytes of a GGUF.
std::string tiny_metadata(const Edit& edit = nullptr);
std::shared_ptr<const Vocabulary> tiny_vocabulary(const Edit& edit = nullptr);

/// Swaps in a SentencePiece vocabulary that adds a beginning token, and whose special tokens swallow white space.
void use_sentencepiece(gguf_context* metadata);

}  // namespace baton::model::testing
