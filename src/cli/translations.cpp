#include "cli/translations.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/lexical_cast/try_lexical_convert.hpp>
#include <cmath>

#include "base/error.hpp"
#include "http/url.hpp"

namespace baton::cli::translate {
namespace {

Result<bool> boolean(const std::string& text) {
    const std::string word = boost::to_lower_copy(text);
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    return fail(Errc::invalid_argument, "{:?} is neither true nor false", text);
}

Result<double> amount(const std::string& text) {
    double number = 0;
    if (boost::conversion::try_lexical_convert(text, number) && number >= 0) return number;
    return fail(Errc::invalid_argument, "{:?} is not a number of 0 or more", text);
}

}  // namespace

Result<std::string> host(const std::string& text) {
    if (http::parse_url(http::Url{text}.authority())) return text;
    return fail(Errc::invalid_argument, "{:?} is not a host's name or address", text);
}

Result<std::string> etcd_uri(const std::string& text) {
    if (!text.starts_with("http")) return text;
    return fail(Errc::invalid_argument,
                "only etcd://HOST:PORT is a store here. Without this key, workers join the router itself");
}

Result<std::string> routing(const std::string& text) {
    const std::string word = boost::to_lower_copy(text);
    if (word == "round_robin") return "round-robin";
    if (word == "load_balancing") return "load";
    return word == "kv_cache_aware" ? "prefix" : word;
}

Result<std::string> backend(const std::string& text) {
    const std::string word = boost::to_lower_copy(text);
    return word == "default" ? "" : word;
}

Result<std::string> cache_type(const std::string& text) {
    const std::string word = boost::to_lower_copy(text);
    if (word == "auto") return "";
    return word == "float16" ? "f16" : word;
}

Result<std::string> truth(const std::string& text) {
    return boolean(text).transform([](bool value) { return std::format("{}", value); });
}

Result<std::string> opposite(const std::string& text) {
    return boolean(text).transform([](bool value) { return std::format("{}", !value); });
}

Result<std::string> on_or_off(const std::string& text) {
    return boolean(text).transform([](bool value) { return std::string(value ? "on" : "off"); });
}

Result<std::string> milliseconds_to_seconds(const std::string& text) {
    return amount(text).transform([](double milliseconds) { return std::format("{}", milliseconds / 1000); });
}

Result<std::string> bytes_to_mib(const std::string& text) {
    BATON_LET(bytes, amount(text));
    return bytes == 0 ? "" : std::format("{:.0f}", std::ceil(bytes / (1 << 20)));
}

}  // namespace baton::cli::translate
