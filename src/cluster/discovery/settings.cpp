#include "cluster/discovery/settings.hpp"

#include "base/error.hpp"

namespace baton::cluster {

Result<http::Url> parse_endpoint(std::string_view text) {
    BATON_LET(url, http::parse_url(text));
    if (!url.path.empty() || !text.contains(std::format(":{}", url.port))) {
        return fail(Errc::invalid_argument, "{:?} is not HOST:PORT", text);
    }
    return url;
}

Result<http::Url> parse_etcd_endpoint(std::string_view text) {
    constexpr std::string_view scheme = "etcd://";
    return parse_endpoint(text.substr(text.starts_with(scheme) ? scheme.size() : 0));
}

}  // namespace baton::cluster
