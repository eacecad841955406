#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace baton::http {

/// What `Upgrade` names when a connection stops being HTTP and becomes a link between Baton's processes.
inline constexpr std::string_view upgrade_protocol = "baton";

struct Header {
    std::string name;
    std::string value;
};

using Headers = std::vector<Header>;

/// The value of the first header of that name, in any case.
std::optional<std::string_view> find_header(const Headers& headers, std::string_view name);

/// Appends a "Name: value" line for each. Line breaks inside one become spaces.
void append_headers(std::string& out, const Headers& headers);

struct Request {
    std::string method = "GET";
    std::string path = "/";  ///< A server leaves out the query.
    Headers headers;
    std::string body;
};

struct Response {
    unsigned status = 200;
    std::string body;
    std::string content_type = "application/json";
    Headers headers;
};

}  // namespace baton::http
