#pragma once

#include "transfer/memory/copy.hpp"

namespace baton::transfer {

/// Copies one list to another of the same size. One core cannot keep memory busy, so half of a large copy is offered
/// to a second thread, which the process starts on first use and which sleeps when idle. If that thread is busy or
/// slow to wake, this one does it all. Both are done on return.
void copy_paired(const IoList& to, const IoList& from);

}  // namespace baton::transfer
