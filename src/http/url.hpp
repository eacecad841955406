#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "baton/result.hpp"

namespace baton::http {

struct Url {
    std::string host;  ///< In lower case. An IPv6 address has no brackets.
    std::uint16_t port = 80;
    std::string path;  ///< Goes before the path of each request. Empty, or "/prefix" with no slash at the end.

    [[nodiscard]] std::string authority() const;  ///< "host:port" or "[::1]:port".
    [[nodiscard]] std::string to_string() const;  ///< "http://host:port/prefix".

    bool operator==(const Url&) const = default;
};

/// Takes "http://host:port/prefix", where all but the host may be left out.
Result<Url> parse_url(std::string_view text);

}  // namespace baton::http
