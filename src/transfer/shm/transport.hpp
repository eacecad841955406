#pragma once

#include "transfer/transport.hpp"

namespace baton::transfer::shm {

const Transport& transport();

}  // namespace baton::transfer::shm
