#pragma once

#include <string>

namespace baton::model {

/// Starts llama.cpp and sends its log to spdlog, at debug level. Only the first call does anything. Any thread.
void start_backend();

/// The last few errors that llama.cpp logged on this thread since the previous call, as one line, or "no cause given".
/// Its functions report failure with a bare null or number, so this is where the cause is.
std::string take_backend_errors();

}  // namespace baton::model
