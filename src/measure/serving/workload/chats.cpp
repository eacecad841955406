#include "measure/serving/workload/chats.hpp"

#include <algorithm>
#include <array>
#include <boost/json/value.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "measure/serving/workload/data_file.hpp"

namespace baton::measure {
namespace {

namespace json = boost::json;

constexpr std::array askers{"human", "user"};
constexpr std::array answerers{"gpt", "assistant", "chatgpt", "bing", "bard", "model"};
constexpr std::array bystanders{"system", "developer", "tool", "function", "functioncall", "observation"};

/// The first of the fields that is there, or null.
const json::value& either(const json::object& record, std::initializer_list<std::string_view> names) {
    static const json::value none;
    for (const std::string_view name : names) {
        if (const json::value* value = record.if_contains(name)) return *value;
    }
    return none;
}

Result<> add_message(Chat& chat, const json::value& message) {
    if (message.is_string()) {
        chat.push_back({std::string(message.get_string())});
        return {};
    }
    if (!message.is_object()) return fail(Errc::invalid_argument, "a message is neither an object nor a string");
    const json::string* role = either(message.get_object(), {"from", "role"}).if_string();
    const json::string* text = either(message.get_object(), {"value", "content"}).if_string();
    if (role == nullptr || text == nullptr) {
        return fail(Errc::invalid_argument,
                    R"(a message needs the strings "from" and "value", or "role" and "content")");
    }
    const std::string speaker = folded(*role);
    if (std::ranges::contains(askers, speaker)) {
        chat.push_back({std::string(*text)});
    } else if (std::ranges::contains(answerers, speaker)) {
        if (!chat.empty()) chat.back().answer_bytes += text->size();
    } else if (!std::ranges::contains(bystanders, speaker)) {
        return fail(Errc::invalid_argument, "the role \"{}\" is not human, gpt, user, assistant or system",
                    printable(*role));
    }
    return {};
}

}  // namespace

Result<std::vector<Chat>> read_chats(const std::filesystem::path& path) {
    std::vector<Chat> chats;
    const auto add_chat = [&](const json::object& record) -> Result<> {
        const json::array* messages = either(record, {"conversations", "conversation", "messages", "turns"}).if_array();
        if (messages == nullptr) {
            return fail(Errc::invalid_argument, R"(expected a list named "conversations", "messages" or "turns")");
        }
        Chat chat;
        for (const json::value& message : *messages) BATON_TRY(add_message(chat, message));
        std::erase_if(chat, [](const Question& question) { return question.text.empty(); });
        if (!chat.empty()) chats.push_back(std::move(chat));
        return {};
    };
    BATON_TRY(read_json_records(path, add_chat));
    if (chats.empty()) return fail(Errc::invalid_argument, "{} holds no message from a user", path.string());
    return chats;
}

}  // namespace baton::measure
