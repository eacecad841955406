#include "http/url.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/url/parse.hpp>

#include "base/address.hpp"
#include "base/error.hpp"

namespace baton::http {

std::string Url::authority() const { return host_and_port(host, port); }

std::string Url::to_string() const { return "http://" + authority() + path; }

Result<Url> parse_url(std::string_view text) {
    const auto refuse = [&](std::string_view why) {
        return fail(Errc::invalid_argument, "{:?} is not an address like http://host:port: {}", text, why);
    };
    const std::string whole = std::string(text.contains("://") ? "" : "http://").append(text);
    const auto parsed = boost::urls::parse_uri(whole);
    if (!parsed) return refuse("it is malformed (an IPv6 address needs brackets)");
    if (parsed->scheme_id() != boost::urls::scheme::http) return refuse("only http is supported");
    if (parsed->encoded_host().empty()) return refuse("it has no host");
    if (parsed->has_port() && parsed->port_number() == 0) return refuse("the port must be from 1 to 65535");
    if (parsed->has_userinfo() || parsed->has_query() || parsed->has_fragment()) {
        return refuse("it may not have a user name, a query or a fragment");
    }
    Url url{.host = boost::to_lower_copy(std::string(parsed->encoded_host_address())),
            .path = std::string(parsed->encoded_path())};
    if (parsed->has_port()) url.port = parsed->port_number();
    while (url.path.ends_with('/')) url.path.pop_back();
    return url;
}

}  // namespace baton::http
