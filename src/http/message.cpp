#include "http/message.hpp"

#include <boost/algorithm/string/predicate.hpp>

namespace baton::http {

std::optional<std::string_view> find_header(const Headers& headers, std::string_view name) {
    for (const Header& header : headers) {
        if (header.name.size() == name.size() && boost::iequals(header.name, name)) return header.value;
    }
    return std::nullopt;
}

void append_headers(std::string& out, const Headers& headers) {
    for (const Header& header : headers) {
        for (const char byte : header.name + ": " + header.value) out += byte == '\r' || byte == '\n' ? ' ' : byte;
        out += "\r\n";
    }
}

}  // namespace baton::http
