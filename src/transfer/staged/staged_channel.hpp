#pragma once

#include "transfer/staged/endpoint.hpp"
#include "transfer/tls_channel.hpp"

namespace baton::transfer::staged {

/// A channel whose bytes a library moves. The two ends swap their cards in `session`. `path` must be a literal.
Result<std::unique_ptr<Channel>> open_channel(std::string_view path, Opener open, std::unique_ptr<TlsChannel> session);

}  // namespace baton::transfer::staged
