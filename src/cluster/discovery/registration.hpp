#pragma once

#include <functional>
#include <string>

#include "cluster/cluster_key.hpp"
#include "cluster/discovery/etcd_client.hpp"
#include "cluster/discovery/settings.hpp"

namespace baton::cluster {

/// Keeps a worker's entry in etcd under a lease, and writes it again whenever either is lost. It never gives up.
/// I/O thread only.
class Registration {
public:
    Registration(EventLoop& loop, const ClusterKey& key, const EtcdSettings& settings, const std::string& worker_id,
                 const std::string& url);

    /// Removes the entry for good. `done` is called within a second, and if etcd has not answered by then, the entry
    /// goes when its lease runs out.
    void withdraw(std::function<void()> done);

private:
    void renew();
    void write();
    void renew_after(Duration delay);

    EtcdClient etcd_;
    std::string url_;
    std::string key_;
    std::string value_;
    std::uint32_t lease_seconds_;
    std::int64_t lease_ = 0;
    std::int64_t announced_lease_ = 0;
    http::Call call_;
    Alarm next_;
};

}  // namespace baton::cluster
