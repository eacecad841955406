#pragma once

#include <cstdint>

/// What this process may use of the machine, within its affinity mask and its container's limits.
namespace baton::machine {

/// Physical cores: a second thread on one does not speed up a model.
std::uint32_t cores();

/// Bytes that can be taken without swapping.
std::uint64_t available_memory();

/// Gives the system the heap's free pages, which it would otherwise keep after a burst such as loading a model.
void return_free_memory();

/// Lifts the limit on open files as far as allowed. Each client takes one, and the usual limit is 1,024.
void allow_many_connections();

}  // namespace baton::machine
