#pragma once

#include <functional>
#include <memory>

#include "monitoring/scrape.hpp"

namespace baton::monitoring {

/// What the routes show. It is read only while the loop runs.
struct Sources {
    Node node;
    const Recorder& recorder;
    std::function<cluster::ClusterView()> cluster;
};

/// Serves /metrics and /perf_metrics. Off loopback, the records need an API key or the flag that waives it. It may be
/// destroyed only once the loop has stopped for good.
class MetricsRoutes {
public:
    MetricsRoutes(cluster::EventLoop& loop, http::Server& server, const cluster::FrontSettings& settings,
                  const Sources& sources);
    ~MetricsRoutes();

private:
    class Writer;
    std::unique_ptr<Writer> writer_;
};

/// Mounts the live page at /.
void mount_page(http::Server& server, const Sources& sources);

}  // namespace baton::monitoring
