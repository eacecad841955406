#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>

namespace baton {

/// The kind of a failure. The numbers cross the wire, so new kinds go at the end.
enum class Errc : std::uint8_t {
    invalid_argument,  ///< The caller's input is wrong, and will be wrong again.
    not_found,         ///< No such region, model or file.
    denied,            ///< A wrong key, a revoked peer, or access that was not granted.
    out_of_range,      ///< A span leaves its region, or an index its table.
    incompatible,      ///< The two sides differ in version or settings.
    unavailable,       ///< The other side cannot be reached, or went away.
    would_block,       ///< A queue is full. Nothing was done; try again.
    exhausted,         ///< Out of memory or descriptors.
    timed_out,
    cancelled,
    fenced,    ///< The owner of the destination fenced this write.
    protocol,  ///< The other side sent bytes that make no sense.
    internal,
};

/// The enumerator's own name, such as "timed_out".
std::string_view to_string(Errc code);

/// A failure. The message names the thing, the cause and, where there is one, the way out.
struct Error {
    Errc code = Errc::internal;
    std::string message;
};

template <class T = void>
using Result = std::expected<T, Error>;

}  // namespace baton
