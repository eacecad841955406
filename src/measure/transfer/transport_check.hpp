#pragma once

#include <vector>

#include "baton/agent.hpp"

namespace baton::perf {

/// probe_transports(), where a transport counts as available only if a write and a read between two agents work on it.
/// Those that load a library are tried by running `baton perf`, which must be the running program.
std::vector<TransportStatus> check_transports();

}  // namespace baton::perf
