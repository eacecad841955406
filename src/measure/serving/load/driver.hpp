#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "baton/result.hpp"
#include "measure/serving/load/protocol.hpp"

// Sends requests and times the replies, all on the calling thread. Both functions block.
namespace baton::measure {

struct Pacing {
    std::uint32_t max_concurrency = 0;  ///< Of sessions. 0 for no limit.
    double think_time_s = 0;            ///< From an answer to the next turn.
    bool show_progress = false;
};

/// Starts each session at its time, however slow the server is. The run has a sample for each turn, in order.
Run drive(const Target& target, std::span<const Session> sessions, const Pacing& pacing);

/// The first model that the server lists.
Result<std::string> ask_model(const Target& target);

}  // namespace baton::measure
