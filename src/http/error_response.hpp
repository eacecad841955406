#pragma once

#include <string_view>

#include "baton/result.hpp"
#include "http/message.hpp"

namespace baton::http {

/// An error in OpenAI's shape. `param` names the field at fault; it and `code` are null if empty.
Response error_response(unsigned status, std::string_view message, std::string_view param = {},
                        std::string_view code = {});

/// The same, with the status that belongs to the error's kind.
Response error_response(const Error& error, std::string_view param = {}, std::string_view code = {});

}  // namespace baton::http
