#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/event_loop.hpp"
#include "http/client.hpp"

namespace baton::cluster {

/// What Baton reads of any of etcd's replies. The gateway leaves out members that are zero or empty.
struct EtcdReply {
    std::int64_t lease = 0;
    std::int64_t seconds_to_live = 0;
    std::vector<std::string> values;
};

/// Fails with etcd's own message, if the reply is an error.
Result<EtcdReply> parse_etcd_reply(const http::Response& response);

/// The few calls that Baton makes to etcd's v3 JSON gateway. After a call fails, the next goes to the next endpoint.
/// An outage is logged once. It must outlive its calls. I/O thread only.
class EtcdClient {
public:
    using Done = std::function<void(Result<EtcdReply>)>;

    /// How long to wait after a failure.
    static constexpr std::chrono::milliseconds retry_delay{500};

    EtcdClient(EventLoop& loop, std::vector<http::Url> endpoints);

    /// Gives `lease`.
    http::Call grant(std::uint32_t seconds, Done done);
    /// Gives `seconds_to_live`, which is 0 if etcd no longer has the lease.
    http::Call keep_alive(std::int64_t lease, Done done);
    http::Call revoke(std::int64_t lease, Done done);
    /// Writes nothing if the key has this value and lease already, so etcd's history does not grow.
    http::Call ensure(std::string_view key, std::string_view value, std::int64_t lease, Done done);

    /// Gives the `values` of the keys under `prefix`.
    http::Call list(std::string_view prefix, Done done);
    /// Calls `on_news` when the watch has begun, and after any change under `prefix`. It ends within `period`.
    http::Call watch(std::string_view prefix, Duration period, std::function<void()> on_news,
                     std::function<void()> on_end);

private:
    http::Call post(std::string path, std::string body, Done done);

    EventLoop& loop_;
    std::vector<http::Url> endpoints_;
    std::size_t current_ = 0;
    bool failing_ = false;
};

}  // namespace baton::cluster
