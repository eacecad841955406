#pragma once

#include <memory>

#include "transfer/transport.hpp"

namespace baton::transfer::shm {

/// A channel of two rings, one each way. The listener makes them and passes them over the socket.
Result<std::unique_ptr<Channel>> open_ring_channel(Fd socket, Side side);

}  // namespace baton::transfer::shm
