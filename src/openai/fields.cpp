#include "openai/fields.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <format>

#include "http/error_response.hpp"

namespace baton::openai {
namespace {

constexpr std::size_t max_json_depth = 64;

}  // namespace

std::unexpected<http::Response> refusal(std::string_view param, std::string_view message, std::string_view code) {
    return std::unexpected(http::error_response(400, message, param, code));
}

OrRefusal<json::value> parse_body(std::string_view body, const ServedModel& model, json::monotonic_resource& memory) {
    json::parse_options options;
    options.max_depth = max_json_depth;
    options.numbers = json::number_precision::precise;
    boost::system::error_code error;
    json::value value = json::parse(body, error, &memory, options);
    if (error == json::error::too_deep)
        return refusal("", std::format("the body nests deeper than {}", max_json_depth));
    if (error) return refusal("", "the body is not valid JSON in UTF-8: " + error.message());
    if (const auto name = Fields(value).text("model"); name && !model.answers_to(*name)) {
        return std::unexpected(unknown_model(*name, model));
    }
    return value;
}

std::optional<std::int64_t> whole_number(const json::value& value, std::int64_t least, std::int64_t most) {
    boost::system::error_code error;
    const auto number = value.to_number<std::int64_t>(error);
    if (error || number < least || number > most) return std::nullopt;
    return number;
}

Fields::Fields(const json::value& value, std::string path) : object_(value.if_object()), path_(std::move(path)) {
    if (object_ != nullptr) return;
    const std::string message = std::format("{} must be a JSON object", path_.empty() ? "the body" : path_);
    outcome_ = refusal(path_, message);
}

const json::value* Fields::any(std::string_view name) {
    read_.push_back(name);
    const json::value* value = object_ != nullptr ? object_->if_contains(name) : nullptr;
    return value != nullptr && !value->is_null() ? value : nullptr;
}

const json::object* Fields::object(std::string_view name) {
    const json::value* value = any(name);
    if (value == nullptr) return nullptr;
    if (!value->is_object()) refuse(name, "must be a JSON object");
    return value->if_object();
}

std::span<const json::value> Fields::list(std::string_view name, std::size_t most) {
    const json::value* value = any(name);
    if (value != nullptr && value->is_array() && value->get_array().size() <= most) return value->get_array();
    if (value != nullptr) refuse(name, std::format("must be a list of up to {} items", most));
    return {};
}

std::optional<std::string_view> Fields::text(std::string_view name) {
    const json::value* value = any(name);
    if (value != nullptr && value->is_string()) return value->get_string();
    if (value != nullptr) refuse(name, "must be a string");
    return std::nullopt;
}

std::optional<bool> Fields::flag(std::string_view name) {
    const json::value* value = any(name);
    if (value != nullptr && value->is_bool()) return value->get_bool();
    if (value != nullptr) refuse(name, "must be true or false");
    return std::nullopt;
}

std::optional<float> Fields::number(std::string_view name, double least, double most) {
    const json::value* value = any(name);
    if (value == nullptr) return std::nullopt;
    boost::system::error_code error;
    const auto number = value->to_number<double>(error);
    if (!error && number >= least && number <= most) return static_cast<float>(number);
    refuse(name, std::format("must be a number from {} to {}", least, most));
    return std::nullopt;
}

std::optional<std::int64_t> Fields::integer(std::string_view name, std::int64_t least, std::int64_t most) {
    const json::value* value = any(name);
    if (value == nullptr) return std::nullopt;
    const auto number = whole_number(*value, least, most);
    if (!number) refuse(name, std::format("must be a whole number from {} to {}", least, most));
    return number;
}

void Fields::ignore(std::initializer_list<std::string_view> names) { read_.insert(read_.end(), names); }

void Fields::allow_only(std::string_view name, std::initializer_list<std::string_view> json_texts) {
    const json::value* value = any(name);
    if (value == nullptr) return;
    const auto is_value = [&](std::string_view text) {
        const json::value allowed = json::parse(text);
        if (!allowed.is_number() || !value->is_number()) return allowed == *value;
        return allowed.to_number<double>() == value->to_number<double>();
    };
    if (std::ranges::any_of(json_texts, is_value)) return;
    refuse(name, std::format("is not supported with a value other than {}", *json_texts.begin()));
}

void Fields::refuse(std::string_view name, std::string_view complaint) {
    if (!outcome_) return;
    const std::string path = path_of(name);
    outcome_ = refusal(path, std::format("{} {}", path, complaint));
}

void Fields::include(OrRefusal<> outcome) {
    if (outcome_) outcome_ = std::move(outcome);
}

std::string Fields::path_of(std::string_view name) const {
    return std::format("{}{}{:.100}", path_, path_.empty() ? "" : ".", name);
}

OrRefusal<> Fields::finish() {
    if (!outcome_) return outcome_;
    for (const auto& member : *object_) {
        if (member.value().is_null() || std::ranges::contains(read_, std::string_view(member.key()))) continue;
        refuse(member.key(), "is not supported");
        break;
    }
    return outcome_;
}

}  // namespace baton::openai
