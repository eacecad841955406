#pragma once

#include <vector>

#include "baton/agent.hpp"

namespace baton::perf {

/// probe_transports(), where a transport counts as available only if a write and a read between two agents work on it,
/// and then the transports that this build lacks.
std::vector<TransportStatus> check_transports();

}  // namespace baton::perf
