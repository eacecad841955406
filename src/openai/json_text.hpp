#pragma once

#include <string>
#include <string_view>

// Answers are written straight as text, because a tree of JSON values for each token would cost more than relaying it.
namespace baton::openai {

/// Appends UTF-8 `text` as a JSON string.
void append_string(std::string& out, std::string_view text);

/// Appends a number that reads back as exactly `logprob`, also as a double. JSON has no infinity, so that is -9999.
void append_logprob(std::string& out, float logprob);

/// Appends the comma that comes before an item of a list, unless it is the first.
inline void separate(std::string& list) {
    if (!list.empty() && list.back() != '[' && list.back() != '{') list += ',';
}

}  // namespace baton::openai
