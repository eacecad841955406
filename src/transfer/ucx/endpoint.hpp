#pragma once

#include "transfer/staged/endpoint.hpp"

namespace baton::transfer::ucx {

/// A UCP worker with one endpoint. A slice is a put and a flush, and a note is an active message.
Result<std::unique_ptr<staged::Endpoint>> open_endpoint(staged::Endpoint::Setup setup);

}  // namespace baton::transfer::ucx
