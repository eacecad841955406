#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "baton/result.hpp"
#include "model/chat_template.hpp"
#include "model/schema_check.hpp"
#include "model/vocabulary.hpp"
#include "openai/markup.hpp"

namespace baton::openai {

/// All that the API needs to know of a model. Any thread.
struct ServedModel {
    std::string name;
    std::shared_ptr<const model::Vocabulary> vocabulary;
    std::shared_ptr<model::ChatTemplate> chat_template;
    std::uint32_t context_limit = 0;  ///< The most tokens in a prompt and its answer together.
    std::shared_ptr<model::SchemaCheck> schema_check = std::make_shared<model::SchemaCheck>();
    Markup markup = markup_of(vocabulary->chat_template());

    [[nodiscard]] bool answers_to(std::string_view asked) const { return asked == name || asked == "default"; }
};

/// `metadata` and `loaded` are as for Vocabulary::load. Blocks for up to a second, until chats can be answered at once.
/// A chat template that does not work is logged and fails only chats.
Result<std::shared_ptr<const ServedModel>> load_served_model(std::string name, std::string_view metadata,
                                                             std::uint32_t context_limit,
                                                             const llama_model* loaded = nullptr);

}  // namespace baton::openai
