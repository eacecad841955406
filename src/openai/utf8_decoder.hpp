#pragma once

#include <string>
#include <string_view>

namespace baton::openai {

/// Turns the bytes of tokens into valid UTF-8. A character that is split between tokens waits for its end, and bytes
/// that make no character become U+FFFD. The text does not depend on how the bytes were divided.
class Utf8Decoder {
public:
    void push(std::string_view bytes, std::string& out);
    void finish(std::string& out);

private:
    std::string waiting_;
};

}  // namespace baton::openai
