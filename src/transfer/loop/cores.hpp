#pragma once

#include <cstdint>

namespace baton::transfer {

/// One more than the number of the core that this thread is on, or 0 if that is not known.
std::uint32_t current_core();

/// Says that this thread is an agent's own, and not a caller's, so that step_aside() may move it.
void allow_stepping_aside();

/// The kernel often wakes a thread on the core of the one that woke it, and leaves the two there for milliseconds,
/// taking turns, while another core idles. This moves the thread to any other that it may use, at most once a
/// millisecond. Its affinity is afterwards as it was.
void step_aside();

}  // namespace baton::transfer
