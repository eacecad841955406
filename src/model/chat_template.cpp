#include "model/chat_template.hpp"

#include <boost/json/value.hpp>

#include "base/error.hpp"

namespace baton::model {
namespace {

namespace json = boost::json;

constexpr std::string_view script =
#include "chat_template_script.inc"
    ;

json::value escape_strings(const json::value& value, const Vocabulary& vocabulary);

json::object escape_strings(const json::object& object, const Vocabulary& vocabulary) {
    json::object escaped(object.size());
    for (const auto& member : object)
        escaped[vocabulary.escape(member.key())] = escape_strings(member.value(), vocabulary);
    return escaped;
}

json::value escape_strings(const json::value& value, const Vocabulary& vocabulary) {
    if (const auto* text = value.if_string()) return json::string(vocabulary.escape(*text));
    if (const auto* object = value.if_object()) return escape_strings(*object, vocabulary);
    if (!value.is_array()) return value;
    json::array escaped;
    for (const json::value& item : value.get_array()) escaped.push_back(escape_strings(item, vocabulary));
    return escaped;
}

}  // namespace

ChatTemplate::ChatTemplate(std::shared_ptr<const Vocabulary> vocabulary, SandboxOptions options)
    : vocabulary_(std::move(vocabulary)),
      sandbox_("the chat template", script, "compile_template",
               {{"source", vocabulary_->chat_template()},
                {"bos_token", vocabulary_->bos_text()},
                {"eos_token", vocabulary_->eos_text()}},
               std::move(options)) {}

Result<> ChatTemplate::check_present() const {
    if (!vocabulary_->chat_template().empty()) return {};
    return fail(Errc::invalid_argument, "the model has no chat template; use /v1/completions");
}

Result<> ChatTemplate::wait_until_ready() {
    BATON_TRY(check_present());
    return sandbox_.wait_until_ready();
}

Result<std::string> ChatTemplate::render(const json::object& variables) {
    BATON_TRY(check_present());
    auto prompt = sandbox_.ask(escape_strings(variables, *vocabulary_));
    if (prompt || prompt.error().code != Errc::invalid_argument) return prompt;
    return fail(Errc::invalid_argument, "the model's chat template rejects this conversation: {}",
                prompt.error().message);
}

}  // namespace baton::model
