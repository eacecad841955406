#include "cluster/discovery/etcd_client.hpp"

#include <spdlog/spdlog.h>

#include <boost/json/parse.hpp>
#include <charconv>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace baton::cluster {
namespace {

namespace json = boost::json;

constexpr std::chrono::seconds call_timeout{3};
/// Room for over 10,000 workers. A longer reply would hold up the streams while it is parsed.
constexpr std::size_t max_reply_bytes = 4 << 20;

const json::value* find(const json::value& value, std::string_view pointer) {
    boost::system::error_code absent;
    return value.find_pointer(pointer, absent);
}

/// Empty unless there is a string.
std::string_view text_at(const json::value& value, std::string_view pointer) {
    const json::value* found = find(value, pointer);
    return found != nullptr && found->is_string() ? std::string_view(found->get_string()) : "";
}

/// The gateway writes 64-bit numbers as strings.
std::int64_t number_at(const json::value& value, std::string_view pointer) {
    const std::string_view text = text_at(value, pointer);
    std::int64_t number = 0;
    std::from_chars(text.begin(), text.end(), number);
    return number;
}

/// The members of a request that select every key that begins with `prefix`.
std::string range_of(std::string_view prefix) {
    std::string end(prefix);
    ++end.back();
    return std::format(R"("key":"{}","range_end":"{}")", to_base64(prefix), to_base64(end));
}

std::string naming(std::int64_t lease) { return std::format(R"({{"ID":"{}"}})", lease); }

}  // namespace

Result<EtcdReply> parse_etcd_reply(const http::Response& response) {
    if (response.body.size() > max_reply_bytes) {
        return fail(Errc::protocol, "its reply is longer than {} bytes", max_reply_bytes);
    }
    boost::system::error_code malformed;
    const json::value whole = json::parse(response.body, malformed);
    // A call that streams wraps each of its replies, and its errors.
    const json::value* wrapped = find(whole, "/result");
    const json::value& body = wrapped != nullptr ? *wrapped : whole;
    if (response.status != 200 || find(body, "/header") == nullptr) {
        for (const std::string_view message : {text_at(whole, "/message"), text_at(whole, "/error/message")}) {
            if (!message.empty()) return fail(Errc::unavailable, "{}", printable(message));
        }
        return fail(Errc::protocol, "it answered {}, and not as etcd's v3 gateway does", response.status);
    }
    EtcdReply reply{number_at(body, "/ID"), number_at(body, "/TTL")};
    if (const json::value* pairs = find(body, "/kvs"); pairs != nullptr && pairs->is_array()) {
        for (const json::value& pair : pairs->get_array()) {
            reply.values.push_back(from_base64(text_at(pair, "/value")).value_or(""));
        }
    }
    return reply;
}

EtcdClient::EtcdClient(EventLoop& loop, std::vector<http::Url> endpoints)
    : loop_(loop), endpoints_(std::move(endpoints)) {}

http::Call EtcdClient::grant(std::uint32_t seconds, Done done) {
    return post("/v3/lease/grant", std::format(R"({{"TTL":"{}"}})", seconds), std::move(done));
}

http::Call EtcdClient::keep_alive(std::int64_t lease, Done done) {
    return post("/v3/lease/keepalive", naming(lease), std::move(done));
}

http::Call EtcdClient::revoke(std::int64_t lease, Done done) {
    return post("/v3/lease/revoke", naming(lease), std::move(done));
}

http::Call EtcdClient::ensure(std::string_view key, std::string_view value, std::int64_t lease, Done done) {
    return post("/v3/kv/txn",
                std::format(R"({{"compare":[{{"key":"{0}","target":"VALUE","value":"{1}"}},)"
                            R"({{"key":"{0}","target":"LEASE","lease":"{2}"}}],)"
                            R"("failure":[{{"request_put":{{"key":"{0}","value":"{1}","lease":"{2}"}}}}]}})",
                            to_base64(key), to_base64(value), lease),
                std::move(done));
}

http::Call EtcdClient::list(std::string_view prefix, Done done) {
    return post("/v3/kv/range", std::format("{{{}}}", range_of(prefix)), std::move(done));
}

http::Call EtcdClient::watch(std::string_view prefix, Duration period, std::function<void()> on_news,
                             std::function<void()> on_end) {
    const http::Request request{
        .method = "POST", .path = "/v3/watch", .body = std::format(R"({{"create_request":{{{}}}}})", range_of(prefix))};
    return http::stream(loop_.io(), endpoints_[current_], request, period,
                        {.on_head = [](const http::Response&) {},
                         .on_body = [on_news = std::move(on_news)](std::string_view) { on_news(); },
                         .on_end = [on_end = std::move(on_end)](const Result<>&) { on_end(); }});
}

http::Call EtcdClient::post(std::string path, std::string body, Done done) {
    const auto take = [this, asked = current_, done = std::move(done)](const Result<http::Response>& response) {
        const std::string url = endpoints_[asked].to_string();
        Result<EtcdReply> reply = response.and_then(parse_etcd_reply);
        const bool was_failing = std::exchange(failing_, !reply);
        if (reply && was_failing) spdlog::info("etcd answers at {}", url);
        if (!reply && !was_failing) {
            // The HTTP client's own errors begin with the URL.
            spdlog::warn("etcd at {}{}; trying again", response ? url + ": " : "", reply.error().message);
        }
        if (!reply) current_ = (asked + 1) % endpoints_.size();
        done(std::move(reply));
    };
    return http::fetch(loop_.io(), endpoints_[current_],
                       {.method = "POST", .path = std::move(path), .body = std::move(body)}, call_timeout, take);
}

}  // namespace baton::cluster
