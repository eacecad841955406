#pragma once

#include "cluster/discovery/settings.hpp"
#include "cluster/front.hpp"
#include "scheduling/placement.hpp"

namespace baton::router {

struct Settings {
    cluster::FrontSettings front{.port = 8000};
    cluster::DiscoverySettings discovery;
    scheduling::Routing routing = scheduling::Routing::prefix;
    scheduling::LocalPrefill local_prefill = scheduling::LocalPrefill::automatic;
    scheduling::PlacementOverrides overrides;
    double worker_wait_seconds = 60;
};

/// Serves until a signal.
Result<> run(const Settings& settings);

}  // namespace baton::router
