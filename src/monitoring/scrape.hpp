#pragma once

#include <string>
#include <vector>

#include "cluster/front.hpp"
#include "monitoring/recorder.hpp"

namespace baton::monitoring {

/// A router reports on the workers that it sees, and a worker on itself.
enum class Node : std::uint8_t { router, worker };

/// The recent links, without those of a worker that a router has seen leave.
std::vector<Link> current_links(Node node, const Recorder& recorder, const cluster::ClusterView& cluster);

/// Every metric, in Prometheus's text format. Gauges are made afresh each time, so none outlives its worker.
std::string scrape(Node node, const Recorder& recorder, const cluster::ClusterView& cluster);

}  // namespace baton::monitoring
