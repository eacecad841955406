#pragma once

#include <string>
#include <string_view>

#include "http/message.hpp"

namespace baton::openai {

inline constexpr std::string_view request_id_header = "X-Request-Id";

/// The client's own id, if that is safe as it stands in a log line, a header and JSON. Otherwise a new one.
std::string request_id(const http::Headers& headers, std::string_view prefix_if_new);

}  // namespace baton::openai
