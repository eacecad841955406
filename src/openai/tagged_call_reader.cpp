#include "openai/tagged_call_reader.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/json/parse.hpp>
#include <boost/nowide/utf/utf.hpp>

#include "openai/json_text.hpp"

namespace baton::openai {
namespace {

constexpr std::size_t max_markup_bytes = 512;

/// What follows `open`, up to the next tag or line.
std::string_view word_after(std::string_view text, std::string_view open) {
    const std::size_t start = text.find(open);
    text = start == std::string_view::npos ? "" : text.substr(start + open.size());
    return text.substr(0, text.find_first_of("<>\n"));
}

/// Templates write earlier calls with Python's words, so models do too.
std::string without_python(std::string word) {
    if (word == "True") return "true";
    if (word == "False") return "false";
    return word == "None" ? "null" : std::move(word);
}

bool is_json(std::string_view text) {
    boost::system::error_code error;
    boost::json::parse(text, error);
    return !error;
}

}  // namespace

CallReader::Progress TaggedCallReader::take(char byte) {
    if (!value_end_) return take_markup(byte);
    take_value(byte);
    return Progress::going;
}

CallReader::Progress TaggedCallReader::take_markup(char byte) {
    if (markup_.size() >= max_markup_bytes && boost::nowide::utf::utf_traits<char>::is_lead(byte)) {
        return Progress::broken;
    }
    markup_ += byte;
    if (byte != '>') return Progress::going;
    if (markup_.ends_with(tags_.end) || markup_.ends_with(layout_.markup.call_close)) {
        if (!has_arguments_) begin_member();
        arguments_ += '}';
        return Progress::complete;
    }
    if (markup_.contains(tags_.key_open) && markup_.ends_with(tags_.value_open)) {
        begin_value(word_after(markup_, tags_.key_open));
    }
    return Progress::going;
}

void TaggedCallReader::begin_member() {
    if (!name_) name_ = word_after(markup_, tags_.name_open);
    arguments_ += std::exchange(has_arguments_, true) ? ", " : "{";
}

void TaggedCallReader::begin_value(std::string_view key) {
    begin_member();
    append_string(arguments_, key);
    const auto known = layout_.value_kinds.find({*name_, std::string(key)});
    kind_ = known == layout_.value_kinds.end() ? ValueKind::other : known->second;
    arguments_ += kind_ == ValueKind::text ? ": \"" : ": ";
    std::vector<std::string> ends{std::string(tags_.value_close)};
    if (tags_.values_on_own_lines) ends.push_back("\n" + ends.front());
    value_end_.emplace(std::move(ends));
    value_has_begun_ = false;
    markup_.clear();
}

void TaggedCallReader::take_value(char byte) {
    if (!std::exchange(value_has_begun_, true) && tags_.values_on_own_lines && byte == '\n') return;
    const bool ends = value_end_->push({&byte, 1}, value_);
    if (kind_ == ValueKind::text) {
        std::string quoted;
        append_string(quoted, std::exchange(value_, {}));
        arguments_.append(quoted, 1, quoted.size() - 2);
    }
    if (ends) end_value();
}

void TaggedCallReader::end_value() {
    const std::string word = without_python(boost::trim_copy_if(value_, is_space));
    if (kind_ == ValueKind::text) {
        arguments_ += '"';
    } else if (kind_ == ValueKind::text_or_null ? word == "null" : is_json(word)) {
        arguments_ += word;
    } else {
        append_string(arguments_, value_);
    }
    value_.clear();
    value_end_.reset();
}

}  // namespace baton::openai
