#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace baton {

/// Fit for keys.
std::string random_bytes(std::size_t count);
std::uint64_t random_u64();

/// 16 random hexadecimal digits.
std::string random_id();

std::string to_hex(std::string_view bytes);

}  // namespace baton
