#include "openai/image_download.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <memory>
#include <ranges>

#include "base/error.hpp"

namespace baton::openai {
namespace {

constexpr int max_redirects = 3;

using Url = std::unique_ptr<CURLU, void (*)(CURLU*)>;

/// Empty if it has none.
std::string part_of(const Url& url, CURLUPart part, unsigned flags = 0) {
    char* text = nullptr;
    curl_url_get(url.get(), part, &text, flags);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text != nullptr ? text : "";
}

/// The very object that passes is what libcurl then dials, so there is no second parser to disagree.
Result<Url> parse_if_listed(const std::string& text, std::string_view hosts) {
    Url url(curl_url(), curl_url_cleanup);
    const bool parsed =
        !text.contains('\0') && curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_DISALLOW_USER) == CURLUE_OK;
    const std::string scheme = part_of(url, CURLUPART_SCHEME);
    if (!parsed || (scheme != "http" && scheme != "https")) {
        return fail(Errc::invalid_argument, "the image's URL must be a data, http or https URL with no user name");
    }
    const std::string host = part_of(url, CURLUPART_HOST);
    const std::string with_port = host + ':' + part_of(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
    const bool has_usual_port = part_of(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT).empty();
    for (const auto entry : std::views::split(hosts, ',')) {
        const std::string_view listed(entry);
        if (boost::iequals(listed, with_port) || (has_usual_port && boost::iequals(listed, host))) return url;
    }
    return fail(Errc::invalid_argument,
                "{:.300} is not among this server's --image-hosts; send the image as a data: URL", with_port);
}

struct Reply {
    std::size_t max_bytes = 0;
    std::string body;
    std::string location;  ///< Of a redirect.
};

std::size_t take_bytes(char* bytes, std::size_t /*one*/, std::size_t count, void* to) {
    Reply& reply = *static_cast<Reply*>(to);
    if (reply.body.size() + count > reply.max_bytes) return CURL_WRITEFUNC_ERROR;
    reply.body.append(bytes, count);
    return count;
}

Result<Reply> get(const Url& url, std::size_t max_bytes, Time deadline) {
    const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
    CURL* curl = owner.get();
    Reply reply{max_bytes};
    const long milliseconds = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    curl_easy_setopt(curl, CURLOPT_CURLU, url.get());
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::max(milliseconds, 1L));
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "baton/" BATON_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
    const CURLcode outcome = curl_easy_perform(curl);

    const auto refuse = [&](std::string_view cause) {
        return fail(Errc::invalid_argument, "cannot fetch the image from {}: {}", part_of(url, CURLUPART_HOST), cause);
    };
    if (outcome == CURLE_WRITE_ERROR) return refuse(std::format("it is longer than the {} bytes allowed", max_bytes));
    if (outcome != CURLE_OK) return refuse(curl_easy_strerror(outcome));
    long status = 0;
    char* location = nullptr;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
    if (location != nullptr) reply.location = location;
    if (status != 200 && reply.location.empty()) return refuse(std::format("it answered {}", status));
    return reply;
}

}  // namespace

Result<std::string> download_image(std::string url, std::string_view hosts, std::size_t max_bytes, Time deadline) {
    for (int redirects = 0; redirects <= max_redirects; ++redirects) {
        BATON_LET(listed, parse_if_listed(url, hosts));
        BATON_LET(reply, get(listed, max_bytes, deadline));
        if (reply.location.empty()) return std::move(reply.body);
        url = std::move(reply.location);
    }
    return fail(Errc::invalid_argument, "the image's URL redirects more than {} times", max_redirects);
}

}  // namespace baton::openai
