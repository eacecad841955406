#pragma once

#include "model/support/metadata.hpp"
#include "openai/served_model.hpp"

namespace baton::openai {

/// The tiny model after `edit`, with a context of `context` tokens.
inline ServedModel edited_model(const model::testing::Edit& edit, std::uint32_t context) {
    const model::SandboxOptions python{BATON_TEST_PYTHON};
    static const auto schema_check = std::make_shared<model::SchemaCheck>(python);
    const auto vocabulary = model::testing::tiny_vocabulary(edit);
    return {"org/tiny", vocabulary, std::make_shared<model::ChatTemplate>(vocabulary, python), context, schema_check};
}

/// The tiny model under the name "org/tiny", with a context of 100 tokens.
inline std::shared_ptr<const ServedModel> tiny_served_model() {
    static const ServedModel model = edited_model(nullptr, 100);
    return std::make_shared<const ServedModel>(model);
}

}  // namespace baton::openai
