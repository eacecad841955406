#pragma once

#include "base/fd.hpp"
#include "transfer/staged/endpoint.hpp"

namespace baton::transfer::staged {

/// On one host a library stores straight into the peer's process, by address, and cannot be stopped from here. So the
/// memory of a connection that has ended keeps its addresses until the peer has closed `socket` too, which it does
/// only once its endpoint is gone. Each call frees what earlier ones no longer need. Any thread.
void quarantine(Fd socket, Exposed memory);

}  // namespace baton::transfer::staged
