#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "baton/result.hpp"

namespace baton::openai {

/// Fetches an http or https URL, if it and each of its few redirects lead to one of `hosts`. Those are HOST or
/// HOST:PORT, with commas between; a bare HOST has only the usual port of the scheme. No proxy is used. Every failure
/// is Errc::invalid_argument. It blocks, so any thread but the I/O thread.
Result<std::string> download_image(std::string url, std::string_view hosts, std::size_t max_bytes, Time deadline);

}  // namespace baton::openai
