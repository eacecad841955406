#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "http/url.hpp"

namespace baton::cluster {

/// Where workers write their addresses and routers read them.
struct EtcdSettings {
    std::vector<http::Url> endpoints;  ///< Members of one etcd. Empty if none is used.
    std::string cluster_name = "default";
    std::uint32_t lease_seconds = 10;
};

/// Where a router finds workers to dial, beside those that dial it.
struct DiscoverySettings {
    std::vector<http::Url> listed;
    std::vector<http::Url> dns_names;
    double dns_interval_seconds = 2;
    EtcdSettings etcd;
};

/// Takes HOST:PORT, with or without "http://" before it.
Result<http::Url> parse_endpoint(std::string_view text);

/// Takes "etcd://" too.
Result<http::Url> parse_etcd_endpoint(std::string_view text);

}  // namespace baton::cluster
