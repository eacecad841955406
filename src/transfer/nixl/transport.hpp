#pragma once

#include "transfer/transport.hpp"

namespace baton::transfer::nixl {

const Transport& transport();

}  // namespace baton::transfer::nixl
