#pragma once

#include <string>

#include "baton/result.hpp"

/// From the values of TensorRT-LLM's keys to those of Baton's flags. See Key::translate.
namespace baton::cli::translate {

Result<std::string> host(const std::string& text);
Result<std::string> etcd_uri(const std::string& text);
Result<std::string> routing(const std::string& text);
Result<std::string> backend(const std::string& text);
Result<std::string> cache_type(const std::string& text);
Result<std::string> truth(const std::string& text);
Result<std::string> opposite(const std::string& text);
Result<std::string> on_or_off(const std::string& text);
Result<std::string> milliseconds_to_seconds(const std::string& text);
/// TensorRT-LLM takes 0 for no second tier behind its prefix cache. Baton has only the one, so 0 leaves its default.
Result<std::string> bytes_to_mib(const std::string& text);

}  // namespace baton::cli::translate
