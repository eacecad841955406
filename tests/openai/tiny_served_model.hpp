#pragma once

#include "model/support/metadata.hpp"
#include "openai/served_model.hpp"

namespace baton::openai {

/// The tiny model under the name "org/tiny", with a context of 100 tokens.
inline std::shared_ptr<const ServedModel> tiny_served_model() {
    static const auto vocabulary = model::testing::tiny_vocabulary();
    static const auto chat =
        std::make_shared<model::ChatTemplate>(vocabulary, model::ChatTemplateOptions{BATON_TEST_PYTHON});
    return std::make_shared<const ServedModel>("org/tiny", vocabulary, chat, 100);
}

}  // namespace baton::openai
