#include "openai/json_call_reader.hpp"

#include <boost/json/parse.hpp>

namespace baton::openai {
namespace {

std::optional<std::string> unquote(std::string_view text) {
    boost::system::error_code error;
    const boost::json::value value = boost::json::parse(text, error);
    if (!value.is_string()) return std::nullopt;
    return std::string(value.get_string());
}

}  // namespace

CallReader::Progress JsonCallReader::take(char byte) {
    switch (part_) {
        case Part::key: return take_key(byte);
        case Part::value: return take_value(byte);
        case Part::arguments: return take_argument(byte);
        case Part::before_key:
            if (is_space(byte) || byte == ',') return Progress::going;
            if (byte != '"') return byte == '}' ? Progress::complete : Progress::broken;
            key_.clear();
            part_ = Part::key;
            return take_key(byte);
        case Part::before_colon:
            if (byte == ':') part_ = Part::before_value;
            return byte == ':' || is_space(byte) ? Progress::going : Progress::broken;
        case Part::before_value: break;
    }
    if (is_space(byte)) return Progress::going;
    if (byte == '{' && wants_arguments()) {
        has_arguments_ = true;
        part_ = Part::arguments;
        return take_argument(byte);
    }
    if (alone_) return Progress::broken;
    value_.clear();
    part_ = Part::value;
    return take_value(byte);
}

/// The progress of one JSON value. A number has no last byte, and a tag ends a value whose brackets were left open.
CallReader::Progress JsonCallReader::follow(char byte) {
    if (in_string_) {
        if (std::exchange(escaped_, false)) return Progress::going;
        escaped_ = byte == '\\';
        in_string_ = byte != '"';
        return in_string_ || depth_ > 0 ? Progress::going : Progress::complete;
    }
    const bool closes = byte == '}' || byte == ']';
    if (byte == '<' || (depth_ == 0 && (closes || byte == ','))) return Progress::broken;
    in_string_ = byte == '"';
    if (byte == '{' || byte == '[') ++depth_;
    return closes && --depth_ == 0 ? Progress::complete : Progress::going;
}

CallReader::Progress JsonCallReader::take_key(char byte) {
    key_ += byte;
    if (follow(byte) == Progress::complete) part_ = Part::before_colon;
    return Progress::going;
}

CallReader::Progress JsonCallReader::take_value(char byte) {
    const Progress progress = follow(byte);
    if (progress != Progress::broken) value_ += byte;
    if (progress == Progress::going) return progress;
    part_ = Part::before_key;
    if (progress == Progress::broken) return take(byte);
    if (key_ == R"("name")" && !name_) name_ = unquote(value_).value_or("");
    // Some models copy OpenAI, and quote their arguments.
    if (auto quoted = wants_arguments() ? unquote(value_) : std::nullopt) {
        arguments_ = std::move(*quoted);
        has_arguments_ = true;
    }
    return Progress::going;
}

CallReader::Progress JsonCallReader::take_argument(char byte) {
    const Progress progress = follow(byte);
    if (progress == Progress::broken) return progress;
    arguments_ += byte;
    if (progress == Progress::complete) part_ = Part::before_key;
    return alone_ ? progress : Progress::going;
}

bool JsonCallReader::wants_arguments() const {
    return !has_arguments_ && (alone_ || key_ == R"("arguments")" || key_ == R"("parameters")");
}

}  // namespace baton::openai
