#pragma once

#include <format>
#include <source_location>
#include <string_view>
#include <utility>

#include "baton/result.hpp"

namespace baton {

std::unexpected<Error> vfail(Errc code, std::string_view text, std::format_args arguments);

/// `return fail(Errc::not_found, "no file {}", path);`
template <class... Args>
std::unexpected<Error> fail(Errc code, std::format_string<Args...> text, Args&&... arguments) {
    return vfail(code, text.get(), std::make_format_args(arguments...));
}

/// "`action`: " and the text of errno.
std::unexpected<Error> fail_errno(std::string_view action);

[[noreturn]] void check_failed(const char* what, std::source_location where);

/// Aborts, in every build, unless `condition` holds. Nothing that a peer or user sends may reach one.
inline void check(bool condition, const char* what, std::source_location where = std::source_location::current()) {
    if (!condition) [[unlikely]] {
        check_failed(what, where);
    }
}

}  // namespace baton

/// Returns the error of a Result from the calling function, if it holds one.
#define BATON_TRY(expression)                                             \
    do {                                                                  \
        if (auto baton_tried = (expression); !baton_tried) [[unlikely]] { \
            return std::unexpected(std::move(baton_tried).error());       \
        }                                                                 \
    } while (false)

/// Declares `name` as the value of a Result, or returns its error from the calling function.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define BATON_LET(name, expression)                               \
    auto name##_result = (expression);                            \
    if (!name##_result) [[unlikely]] {                            \
        return std::unexpected(std::move(name##_result).error()); \
    }                                                             \
    auto& name = *name##_result
// NOLINTEND(bugprone-macro-parentheses)
