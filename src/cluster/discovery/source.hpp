#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "cluster/cluster_key.hpp"
#include "cluster/discovery/settings.hpp"
#include "cluster/event_loop.hpp"

namespace baton::cluster {

/// Each as http::Url::to_string() writes it.
using Urls = std::set<std::string>;

/// Follows a changing set of workers until it is destroyed. It only says where to dial: whoever answers there must
/// still prove the cluster key. While it cannot learn the set it reports nothing, so the last one stands.
/// I/O thread only.
class WorkerSource {
public:
    /// Takes the whole set, which may be the same as before. Never called from inside a function below.
    using Listener = std::function<void(Urls)>;
    /// Whether the worker at a URL is linked and takes new requests.
    using InService = std::function<bool(const std::string&)>;

    virtual ~WorkerSource() = default;
};

/// Every IPv4 and IPv6 address of `name`, with its port.
std::unique_ptr<WorkerSource> follow_dns(EventLoop& loop, http::Url name, Duration interval,
                                         WorkerSource::Listener listener);

/// The workers that have registered with this key. One whose entry is gone stays for as long as it is in service, so
/// neither lost data nor a stranger's deletion takes a worker away.
std::unique_ptr<WorkerSource> follow_etcd(EventLoop& loop, const ClusterKey& key, const EtcdSettings& settings,
                                          WorkerSource::InService in_service, WorkerSource::Listener listener);

/// All that the settings name, together. The listener hears only of changes.
std::unique_ptr<WorkerSource> follow_all(EventLoop& loop, const ClusterKey& key, const DiscoverySettings& settings,
                                         WorkerSource::InService in_service, WorkerSource::Listener listener);

}  // namespace baton::cluster
