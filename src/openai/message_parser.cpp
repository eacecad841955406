#include "openai/message_parser.hpp"

#include <algorithm>

#include "openai/json_call_reader.hpp"
#include "openai/tagged_call_reader.hpp"

namespace baton::openai {
namespace {

using Progress = CallReader::Progress;

/// What models put before, between and after the objects of their calls. A closing brace too many is common.
constexpr std::string_view call_punctuation = "[],;}";

constexpr std::size_t max_name_and_id_bytes = 256;

StopMatcher watch_for(std::string_view marker) { return StopMatcher({std::string(marker)}); }

}  // namespace

MessageParser::MessageParser(const Layout& layout) : layout_(layout) {
    if (layout.thinking == Thinking::maybe) phase_ = Phase::opening;
    if (layout.thinking == Thinking::begun) phase_ = Phase::thought;
}

void MessageParser::push(std::string_view text) {
    if (phase_ == Phase::text && layout_.tools.empty() && (has_written_ || !trims_start_)) {
        delta_.content += text;
        return;
    }
    for (const char byte : text) take_byte(byte);
}

void MessageParser::finish() {
    if (phase_ == Phase::opening) leave_opening();
    if (phase_ == Phase::call && call_counts_) end_call();
    if (!call_counts_) write(std::exchange(held_, {}), delta_.content);
    std::string rest;
    if (marker_) marker_->finish(rest);
    write(rest, is_thinking() ? delta_.reasoning : delta_.content);
    if (!is_thinking() && !has_calls()) delta_.content += std::exchange(space_, {});
}

void MessageParser::take_byte(char byte) {
    switch (phase_) {
        case Phase::opening: return take_opening(byte);
        case Phase::thought: return take_thought(byte);
        case Phase::text: return take_text(byte);
        case Phase::name: return take_name(byte);
        case Phase::around_calls: return take_around_calls(byte);
        case Phase::call: return take_call(byte);
        case Phase::done: return;
    }
}

void MessageParser::take_opening(char byte) {
    held_ += byte;
    if (matched_ == 0 && is_space(byte)) return;
    const std::string_view marker = layout_.markup.thought_open;
    if (byte != marker[matched_]) return leave_opening();
    if (++matched_ < marker.size()) return;
    matched_ = 0;
    held_.clear();
    phase_ = Phase::thought;
}

void MessageParser::leave_opening() {
    matched_ = 0;
    phase_ = Phase::text;
    for (const char byte : std::exchange(held_, {})) take_byte(byte);
}

void MessageParser::take_thought(char byte) {
    if (!marker_) marker_ = watch_for(layout_.markup.thought_close);
    trims_start_ = true;
    std::string sure;
    const bool ends = marker_->push({&byte, 1}, sure);
    write(sure, delta_.reasoning);
    if (!ends) return;
    marker_.reset();
    space_.clear();
    has_written_ = false;
    phase_ = Phase::text;
}

void MessageParser::take_text(char byte) {
    if (layout_.tools.empty()) {
        write({&byte, 1}, delta_.content);
        delta_.content += std::exchange(space_, {});
        return;
    }
    const Markup& markup = layout_.markup;
    if (!marker_) marker_ = watch_for(markup.call_open);
    std::string sure;
    const bool opens = marker_->push({&byte, 1}, sure);
    if (markup.call_form == CallForm::llama && !has_written_ && sure == "{") return take_around_calls(byte);
    write(sure, delta_.content);
    if (!opens) return;
    held_ = markup.call_open;
    call_counts_ = false;
    phase_ = markup.call_form == CallForm::mistral_named ? Phase::name : Phase::around_calls;
}

void MessageParser::take_name(char byte) {
    held_ += byte;
    if (held_.size() > max_name_and_id_bytes) return leave_calls();
    if (!held_.ends_with(mistral_arguments_marker)) return;
    std::string_view name = std::string_view(held_).substr(layout_.markup.call_open.size());
    while (is_space(name.front())) name.remove_prefix(1);
    reader_ = std::make_unique<JsonCallReader>(std::string(name.substr(0, name.find('['))));
    phase_ = Phase::call;
}

void MessageParser::take_around_calls(char byte) {
    const std::string_view closing = layout_.markup.call_close;
    if (matched_ == 0 && (is_space(byte) || call_punctuation.contains(byte))) {
        held_ += byte;
    } else if (matched_ == 0 && byte == '{') {
        if (std::exchange(call_counts_, false)) held_.clear();
        held_ += byte;
        reader_ = std::make_unique<JsonCallReader>();
        phase_ = Phase::call;
    } else if (matched_ < closing.size() && byte == closing[matched_]) {
        held_ += byte;
        if (++matched_ == closing.size()) leave_calls();
    } else {
        // What looked like the start of the closing marker may be that of a tag, or of the next call.
        const std::string again = held_.substr(held_.size() - matched_) + byte;
        held_.resize(held_.size() - matched_);
        if (layout_.markup.tags && !call_counts_) {
            matched_ = 0;
            reader_ = std::make_unique<TaggedCallReader>(layout_);
            phase_ = Phase::call;
        } else {
            leave_calls();
        }
        for (const char next : again) take_byte(next);
    }
}

void MessageParser::leave_calls() {
    if (!call_counts_) write(held_, delta_.content);
    held_.clear();
    matched_ = 0;
    phase_ = Phase::text;
}

void MessageParser::take_call(char byte) {
    const Progress progress = reader_->take(byte);
    if (!call_counts_) {
        if (progress != Progress::broken) held_ += byte;
        const auto& name = reader_->name();
        const bool is_ready = name && (reader_->has_arguments() || progress == Progress::complete);
        if (is_ready && std::ranges::contains(layout_.tools, *name)) {
            call_counts_ = trims_start_ = true;
            held_.clear();
            if (!has_written_) space_.clear();
            delta_.calls.push_back({calls_++, *name});
        } else if (is_ready || progress != Progress::going) {
            leave_calls();
        }
    }
    if (call_counts_) {
        if (delta_.calls.empty()) delta_.calls.push_back({calls_ - 1});
        delta_.calls.back().arguments += reader_->take_arguments();
        if (progress != Progress::going) end_call();
    }
    if (progress == Progress::broken) take_byte(byte);
}

void MessageParser::end_call() {
    if (!reader_->has_arguments()) delta_.calls.back().arguments = "{}";
    phase_ = layout_.markup.call_form == CallForm::mistral_named ? Phase::text : Phase::around_calls;
    if (layout_.one_call) phase_ = Phase::done;
}

void MessageParser::write(std::string_view text, std::string& out) {
    for (const char byte : text) {
        if (!is_space(byte)) {
            out.append(std::exchange(space_, {})).push_back(byte);
            has_written_ = true;
        } else if (has_written_ || !trims_start_) {
            space_ += byte;
        }
    }
}

}  // namespace baton::openai
