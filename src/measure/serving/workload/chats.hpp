#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton::measure {

struct Question {
    std::string text;
    std::size_t answer_bytes = 0;  ///< Of the recorded answer, or 0 if there is none.
};

using Chat = std::vector<Question>;

/// Reads records with ShareGPT's `conversations`, OpenAI's `messages` or MT-Bench's `turns`. Chats in which the user
/// says nothing are left out. A bad record fails with its file and line.
Result<std::vector<Chat>> read_chats(const std::filesystem::path& path);

}  // namespace baton::measure
