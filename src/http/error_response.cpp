#include "http/error_response.hpp"

#include <boost/json/serialize.hpp>
#include <boost/nowide/utf/convert.hpp>
#include <format>

namespace baton::http {
namespace {

unsigned status_of(Errc code) {
    switch (code) {
        case Errc::invalid_argument:
        case Errc::out_of_range: return 400;
        case Errc::denied: return 403;
        case Errc::not_found: return 404;
        case Errc::would_block: return 429;
        case Errc::protocol: return 502;
        case Errc::unavailable:
        case Errc::exhausted:
        case Errc::cancelled: return 503;
        case Errc::timed_out: return 504;
        case Errc::incompatible:
        case Errc::fenced:
        case Errc::internal: break;
    }
    return 500;
}

std::string_view type_of(unsigned status) {
    switch (status) {
        case 401: return "authentication_error";
        case 403: return "permission_error";
        case 429: return "rate_limit_error";
        default: return status < 500 ? "invalid_request_error" : "server_error";
    }
}

/// A message may quote any bytes, and JSON holds only UTF-8.
std::string string_or_null(std::string_view text) {
    if (text.empty()) return "null";
    const std::string valid = boost::nowide::utf::convert_string<char>(text.data(), text.data() + text.size());
    return boost::json::serialize(boost::json::string_view(valid));
}

}  // namespace

Response error_response(unsigned status, std::string_view message, std::string_view param, std::string_view code) {
    Response response{.status = status};
    response.body = std::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":{}}}}})",
                                string_or_null(message), type_of(status), string_or_null(param), string_or_null(code));
    if (status == 429 || status == 503) response.headers.push_back({"Retry-After", "1"});
    if (status == 401) response.headers.push_back({"WWW-Authenticate", "Bearer"});
    return response;
}

Response error_response(const Error& error, std::string_view param, std::string_view code) {
    return error_response(status_of(error.code), error.message, param, code);
}

}  // namespace baton::http
