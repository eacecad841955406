#pragma once

#include "transfer/transport.hpp"

namespace baton::transfer::ucx {

const Transport& transport();

}  // namespace baton::transfer::ucx
