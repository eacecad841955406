#include "base/error.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace baton {

std::string_view to_string(Errc code) {
    switch (code) {
        case Errc::invalid_argument: return "invalid_argument";
        case Errc::not_found: return "not_found";
        case Errc::denied: return "denied";
        case Errc::out_of_range: return "out_of_range";
        case Errc::incompatible: return "incompatible";
        case Errc::unavailable: return "unavailable";
        case Errc::would_block: return "would_block";
        case Errc::exhausted: return "exhausted";
        case Errc::timed_out: return "timed_out";
        case Errc::cancelled: return "cancelled";
        case Errc::fenced: return "fenced";
        case Errc::protocol: return "protocol";
        case Errc::internal: break;
    }
    return "internal";
}

std::unexpected<Error> vfail(Errc code, std::string_view text, std::format_args arguments) {
    return std::unexpected(Error{code, std::vformat(text, arguments)});
}

std::unexpected<Error> fail_errno(std::string_view action) {
    const int number = errno;
    Errc code = Errc::unavailable;
    if (number == ENOMEM || number == ENOSPC || number == EMFILE || number == ENFILE) code = Errc::exhausted;
    if (number == EACCES || number == EPERM) code = Errc::denied;
    if (number == ENOENT) code = Errc::not_found;
    return fail(code, "{}: {}", action, std::generic_category().message(number));
}

void check_failed(const char* what, std::source_location where) {
    std::fprintf(stderr, "baton: bug at %s:%u: expected that %s\n", where.file_name(), where.line(), what);
    std::abort();
}

}  // namespace baton
