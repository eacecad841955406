#include "openai/stop_matcher.hpp"

#include <algorithm>

namespace baton::openai {

std::uint32_t StopMatcher::Stop::after(std::uint32_t length, char byte) const {
    while (length > 0 && text[length] != byte) length = fallback[length];
    return text[length] == byte ? length + 1 : 0;
}

StopMatcher::StopMatcher(std::vector<std::string> stops) {
    for (std::string& text : stops) {
        Stop& stop = stops_.emplace_back(std::move(text));
        stop.fallback.resize(stop.text.size() + 1);
        for (std::size_t length = 1; length < stop.text.size(); ++length) {
            stop.fallback[length + 1] = stop.after(stop.fallback[length], stop.text[length]);
        }
    }
}

bool StopMatcher::push(std::string_view text, std::string& out, bool armed) {
    for (const char byte : text) {
        held_ += byte;
        std::uint32_t found = 0;
        for (Stop& stop : stops_) {
            stop.matched = stop.after(stop.matched, byte);
            if (stop.matched < stop.text.size()) continue;
            found = std::max(found, stop.matched);
            stop.matched = stop.fallback[stop.matched];
        }
        if (found > 0 && armed) {
            out.append(held_, 0, held_.size() - found);
            held_.clear();
            return true;
        }
    }
    std::size_t sure = held_.size();
    for (const Stop& stop : stops_) sure = std::min(sure, held_.size() - stop.matched);
    out.append(held_, 0, sure);
    held_.erase(0, sure);
    return false;
}

void StopMatcher::finish(std::string& out) {
    out += held_;
    held_.clear();
}

}  // namespace baton::openai
