#pragma once

#include "transfer/transport.hpp"

namespace baton::transfer::tcp {

const Transport& transport();

}  // namespace baton::transfer::tcp
