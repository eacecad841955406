#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace baton {

/// Another process's text, made fit for one line of a log or an error: plain ASCII, and not too long.
inline std::string printable(std::string_view text) {
    std::string line(text.substr(0, 512));
    std::ranges::replace_if(line, [](char c) { return c < ' ' || c > '~'; }, '?');
    return line;
}

}  // namespace baton
