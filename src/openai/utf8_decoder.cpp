#include "openai/utf8_decoder.hpp"

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>

namespace baton::openai {
namespace {

namespace utf = boost::nowide::utf;
using Utf8 = utf::utf_traits<char>;

constexpr std::string_view replacement = "\uFFFD";

}  // namespace

void Utf8Decoder::push(std::string_view bytes, std::string& out) {
    waiting_ += bytes;
    auto start = waiting_.cbegin();
    while (true) {
        auto end = start;
        const utf::code_point character = Utf8::decode(end, waiting_.cend());
        if (character == utf::incomplete) break;
        if (character == utf::illegal) {
            out += replacement;
            // The byte that broke a character off may begin the next.
            start = std::find_if(start + 1, end, Utf8::is_lead);
        } else {
            out.append(start, end);
            start = end;
        }
    }
    waiting_.erase(waiting_.cbegin(), start);
}

void Utf8Decoder::finish(std::string& out) {
    if (!waiting_.empty()) out += replacement;
    waiting_.clear();
}

}  // namespace baton::openai
