#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cluster/cluster_key.hpp"

namespace baton::cluster {

/// How one cluster's workers are written in etcd. A key is the prefix and a worker's id. A value is its URL, a space
/// and a signature, so that only a holder of the cluster key can make a router dial an address.
class EtcdEntries {
public:
    EtcdEntries(const ClusterKey& key, std::string_view cluster_name);

    [[nodiscard]] const std::string& prefix() const { return prefix_; }
    [[nodiscard]] std::string value_for(std::string_view url) const;
    /// Nothing, unless value_for() gave this value.
    [[nodiscard]] std::optional<std::string> url_in(std::string_view value) const;

private:
    std::string prefix_;
    std::string secret_;
};

}  // namespace baton::cluster
