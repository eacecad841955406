#pragma once

#include "transfer/staged/endpoint.hpp"

namespace baton::transfer::nixl {

/// A NIXL agent with one peer and no thread. A slice is a write, and a note is a notification.
Result<std::unique_ptr<staged::Endpoint>> open_endpoint(staged::Endpoint::Setup setup);

}  // namespace baton::transfer::nixl
