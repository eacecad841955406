#include "openai/request_id.hpp"

#include "base/random.hpp"

namespace baton::openai {
namespace {

constexpr std::size_t max_length = 128;
constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/=+";

}  // namespace

std::string request_id(const http::Headers& headers, std::string_view prefix_if_new) {
    const std::string_view given = http::find_header(headers, request_id_header).value_or("");
    // It is not refused, since a gateway that the client does not control may have put it there.
    if (given.empty() || given.size() > max_length || given.find_first_not_of(allowed) != std::string_view::npos) {
        return std::string(prefix_if_new) + random_id();
    }
    return std::string(given);
}

}  // namespace baton::openai
