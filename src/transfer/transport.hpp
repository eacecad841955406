#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/agent.hpp"
#include "baton/capabilities.hpp"
#include "transfer/tls_channel.hpp"

namespace baton::transfer {

enum class Side : bool { dialer, listener };

struct Listening {
    Fd socket;
    std::vector<std::string> addresses;  ///< What peers pass to dial(), best first.
    bool is_loopback = false;            ///< Whether it is bound to a loopback address.
};

/// One way to reach a peer. A connection starts as a stream socket, on which the two ends prove the key; the transport
/// then makes a channel of it. Stateless; any thread.
class Transport {
public:
    virtual ~Transport() = default;

    [[nodiscard]] virtual std::string_view name() const = 0;
    [[nodiscard]] virtual Capabilities capabilities() const = 0;

    /// Its own status first, then that of any fast path.
    [[nodiscard]] virtual std::vector<TransportStatus> probe() const = 0;

    /// Whether its peers are on this host.
    [[nodiscard]] virtual bool is_local() const { return false; }

    /// Whether it runs on another library, in which case it is used, and probed, only when chosen by name.
    [[nodiscard]] virtual bool loads_library() const { return false; }

    [[nodiscard]] virtual Result<Listening> listen(const AgentOptions& options) const = 0;

    /// Refuses an address that would make an agent on loopback listen elsewhere.
    [[nodiscard]] virtual Result<> may_dial(const std::string& /*address*/, bool /*from_loopback*/) const { return {}; }

    /// Starts connecting, without blocking.
    [[nodiscard]] virtual Result<Fd> dial(const std::string& address) const = 0;

    /// Whether a connection on this socket must stay inside TLS, in which case open() is not called.
    [[nodiscard]] virtual bool needs_encryption(int socket, Encryption policy) const = 0;

    [[nodiscard]] virtual Result<std::unique_ptr<Channel>> open(std::unique_ptr<TlsChannel> session,
                                                                Side side) const = 0;
};

/// Every transport in this build, fastest first.
std::span<const Transport* const> all_transports();

/// Whether this is the name of a transport that runs on another library.
bool loads_library(std::string_view name);

/// The reason that a status gives for a transport that might work.
inline constexpr const char* left_out = "BATON_TRANSPORTS leaves it out; unset that variable";

struct TransportChoice {
    std::vector<const Transport*> transports;  ///< Fastest first.
    /// "cuda" makes no connections of its own. It moves device memory beside those of "shm".
    bool cuda = false;
    bool by_name = false;
};

/// Those that are named, or else those in BATON_TRANSPORTS, or else all that load no library.
Result<TransportChoice> choose_transports(std::vector<std::string> names);

}  // namespace baton::transfer
