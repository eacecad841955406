#include "http/sse_parser.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace baton::http {

Result<> SseParser::feed(std::string_view piece, const Sink& sink) {
    while (!piece.empty()) {
        if (std::exchange(after_carriage_return_, false) && piece.front() == '\n') {
            piece.remove_prefix(1);
            continue;
        }
        const auto end = std::ranges::find_if(piece, [](char byte) { return byte == '\r' || byte == '\n'; });
        const std::string_view part(piece.begin(), end);
        if (data_.size() + line_.size() + part.size() > max_event_bytes_) {
            return fail(Errc::protocol, "a server-sent event is longer than {} bytes", max_event_bytes_);
        }
        line_ += part;
        if (end == piece.end()) break;
        after_carriage_return_ = *end == '\r';
        piece.remove_prefix(part.size() + 1);
        take_line(line_, sink);
        line_.clear();
    }
    return {};
}

void SseParser::take_line(std::string_view line, const Sink& sink) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (std::exchange(at_start_, false) && line.starts_with(byte_order_mark))
        line.remove_prefix(byte_order_mark.size());
    if (line.empty()) {
        if (!data_.empty()) sink(std::string_view(data_).substr(0, data_.size() - 1));
        data_.clear();
        return;
    }
    const std::string_view field = line.substr(0, line.find(':'));
    if (field != "data") return;
    line.remove_prefix(std::min(line.size(), field.size() + 1));
    if (line.starts_with(' ')) line.remove_prefix(1);
    data_.append(line).push_back('\n');
}

}  // namespace baton::http
