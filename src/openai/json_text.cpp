#include "openai/json_text.hpp"

#include <array>
#include <boost/json/serializer.hpp>
#include <charconv>
#include <cmath>

namespace baton::openai {

void append_string(std::string& out, std::string_view text) {
    boost::json::serializer serializer;
    serializer.reset(boost::json::string_view(text));
    std::array<char, 512> buffer;
    while (!serializer.done()) out += serializer.read(buffer.data(), buffer.size());
}

void append_logprob(std::string& out, float logprob) {
    std::array<char, 32> buffer{};
    const double value = std::isfinite(logprob) ? logprob : -9999;
    const std::string_view digits(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr);
    out += digits;
    if (digits.find_first_of(".e") == std::string_view::npos) out += ".0";
}

}  // namespace baton::openai
