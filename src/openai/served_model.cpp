#include "openai/served_model.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/machine.hpp"

namespace baton::openai {

Result<std::shared_ptr<const ServedModel>> load_served_model(std::string name, std::string_view metadata,
                                                             std::uint32_t context_limit, const llama_model* loaded) {
    BATON_LET(vocabulary, model::Vocabulary::load(metadata, loaded));
    machine::return_free_memory();
    auto chat_template = std::make_shared<model::ChatTemplate>(vocabulary);
    if (const auto ready = chat_template->wait_until_ready(); !ready) {
        spdlog::warn("chats will fail: {}", ready.error().message);
    }
    return std::make_shared<const ServedModel>(std::move(name), vocabulary, std::move(chat_template), context_limit);
}

}  // namespace baton::openai
