#pragma once

#include <string_view>

#include "baton/result.hpp"

namespace baton {

/// The promises that some transports cannot keep. All the others hold on every transport.
struct Capabilities {
    /// Nothing has to cross a network unencrypted.
    bool confidential = true;
    /// Only those who hold an agent's metadata reach its memory, and only what was registered for them.
    bool guarded = true;
    /// A fence stops every put, also those to an Access::put_short region.
    bool fences_puts = true;
};

/// Of a transport as AgentOptions names it. It loads nothing, and the transport need not work on this machine.
Result<Capabilities> capabilities_of(std::string_view transport);

}  // namespace baton
