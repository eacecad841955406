#pragma once

#include <string>

namespace baton::model {

/// Sends llama.cpp's log to spdlog, at debug level, which is all that reading files and tokenising need. It opens no
/// device. Only the first call does anything. Any thread.
void start_backend();

/// The last few errors that llama.cpp logged on this thread since the previous call, as one line, or "no cause given".
/// Its functions report failure with a bare null or number, so this is where the cause is.
std::string take_backend_errors();

}  // namespace baton::model
