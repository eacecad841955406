#include "http/site.hpp"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <format>

#include "http/error_response.hpp"
#include "http/url.hpp"

namespace baton::http {
namespace {

std::unexpected<Response> refuse(unsigned status, std::string_view message, std::string_view code = {}) {
    return std::unexpected(error_response(status, message, {}, code));
}

/// Whether no stranger's DNS record can have led a browser here under this name.
bool is_own_name(std::string_view authority, std::string_view bound_host) {
    const auto url = parse_url(authority);
    if (!url) return false;
    const std::string& host = url->host;
    in6_addr address{};
    return inet_pton(host.contains(':') ? AF_INET6 : AF_INET, host.c_str(), &address) == 1 || host == "localhost" ||
           host.ends_with(".localhost") || boost::iequals(host, bound_host);
}

/// The scheme is left out of it, because a proxy in front may have ended TLS.
bool is_same_origin(std::string_view origin, std::string_view authority) {
    const std::size_t scheme_end = origin.find("://");
    return scheme_end != std::string_view::npos && boost::iequals(origin.substr(scheme_end + 3), authority);
}

auto digest(std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    return bytes;
}

/// Compares digests, so that the time taken tells nothing of the key's bytes.
bool has_key(const Request& request, std::string_view key) {
    constexpr std::string_view scheme = "Bearer ";
    const std::string_view value = find_header(request.headers, "Authorization").value_or("");
    if (!boost::istarts_with(value, scheme)) return false;
    return CRYPTO_memcmp(digest(value.substr(scheme.size())).data(), digest(key).data(), SHA256_DIGEST_LENGTH) == 0;
}

bool matches(std::string_view pattern, std::string_view path) {
    return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : path == pattern;
}

std::expected<const Route*, Response> find_route(const std::deque<Route>& routes, const Request& request) {
    std::string allowed;
    for (const Route& route : routes) {
        if (!matches(route.path, request.path)) continue;
        if (route.method == request.method || (route.method == "GET" && request.method == "HEAD")) return &route;
        allowed += (allowed.empty() ? "" : ", ") + route.method;
    }
    if (allowed.empty()) return refuse(404, std::format("there is nothing at {:.200}", request.path));
    auto refusal = refuse(405, std::format("{:.200} takes {}, not {:.20}", request.path, allowed, request.method));
    refusal.error().headers.push_back({"Allow", allowed});
    return refusal;
}

}  // namespace

std::expected<const Route*, Response> Site::admit(const Request& request) const {
    const auto host = find_header(request.headers, "Host");
    if (is_loopback && host && !is_own_name(*host, options.host)) {
        return refuse(403, "this server listens on loopback, so the Host header must be localhost or an IP address");
    }
    const auto origin = find_header(request.headers, "Origin");
    if (origin && !(host && is_same_origin(*origin, *host))) {
        return refuse(403, "requests from web pages of other origins are refused");
    }

    auto route = find_route(routes, request);
    const bool is_open = route && (*route)->access == Access::open;
    if (options.api_key && !is_open && !has_key(request, *options.api_key)) {
        return refuse(401, "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'",
                      "invalid_api_key");
    }
    if (is_winding_down && request.method == "POST") return refuse(503, "the server is shutting down");
    if (route && std::holds_alternative<UpgradeHandler>((*route)->handler) &&
        !boost::iequals(find_header(request.headers, "Upgrade").value_or(""), upgrade_protocol)) {
        auto refusal = refuse(426, "this path is for links between Baton's processes");
        refusal.error().headers = {{"Upgrade", std::string(upgrade_protocol)}, {"Connection", "Upgrade"}};
        return refusal;
    }
    return route;
}

}  // namespace baton::http
