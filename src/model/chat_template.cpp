#include "model/chat_template.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"
#include "model/template_process.hpp"

namespace baton::model {
namespace {

namespace json = boost::json;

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

ChatTemplate::ChatTemplate(std::shared_ptr<const Vocabulary> vocabulary, ChatTemplateOptions options)
    : vocabulary_(std::move(vocabulary)), options_(std::move(options)) {
    std::ignore = start();
}

ChatTemplate::~ChatTemplate() = default;

Result<> ChatTemplate::wait_until_ready() {
    const std::scoped_lock lock(mutex_);
    return ensure_ready();
}

Result<std::string> ChatTemplate::render(const json::object& variables) {
    const std::string message = json::serialize(escape_strings(variables, *vocabulary_));
    const std::scoped_lock lock(mutex_);
    for (bool may_retry = true;; may_retry = false) {
        BATON_TRY(ensure_ready());
        const Time deadline = later(Clock::now(), options_.timeout);
        auto prompt = process_->send(message, deadline).and_then([&] { return process_->receive(deadline); });
        if (prompt || prompt.error().code == Errc::invalid_argument) return prompt;
        std::ignore = start();
        // It may have died long ago, through no fault of this conversation.
        if (!may_retry || prompt.error().code != Errc::unavailable) return prompt;
    }
}

Result<> ChatTemplate::start() {
    process_.reset();
    compiled_ = false;
    if (vocabulary_->chat_template().empty()) {
        return fail(Errc::invalid_argument, "the model has no chat template; use /v1/completions");
    }
    const Time deadline = later(Clock::now(), options_.start_timeout);
    BATON_LET(process, TemplateProcess::start(options_.python, deadline));
    const json::object setup{{"source", vocabulary_->chat_template()},
                             {"bos_token", vocabulary_->bos_text()},
                             {"eos_token", vocabulary_->eos_text()}};
    BATON_TRY(process->send(json::serialize(setup), deadline));
    process_ = std::move(process);
    return {};
}

Result<> ChatTemplate::ensure_ready() {
    if (!process_) BATON_TRY(start());
    if (compiled_) return {};
    const auto answer = process_->receive(later(Clock::now(), options_.start_timeout));
    compiled_ = answer.has_value();
    if (compiled_) return {};
    process_.reset();
    return fail(Errc::internal, "cannot prepare the chat template with {} and its Jinja2: {}", options_.python.string(),
                answer.error().message);
}

}  // namespace baton::model
