#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace baton {

/// With padding, and no line breaks.
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

}  // namespace baton
