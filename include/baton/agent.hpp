#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/peer.hpp"
#include "baton/region.hpp"

namespace baton {

/// When TCP traffic is encrypted. Every connection is authenticated, and is plain only if both ends allow that.
enum class Encryption : std::uint8_t { between_hosts, always, never };

struct AgentOptions {
    /// How peers see this agent in notifications, fences and revocations. Random if empty. At most 255 bytes.
    std::string name;
    /// Where to listen for TCP: an IPv4 or IPv6 address or a host name; "0.0.0.0" or "::" for every interface.
    std::string host = "127.0.0.1";
    /// Any free port if 0.
    std::uint16_t port = 0;
    /// What peers should dial, best first, each "host" or "host:port" ("[::1]:port"). If empty, where it listens.
    std::vector<std::string> advertise;
    /// Transports to use, by name. If empty, those in BATON_TRANSPORTS, or else all. The fastest that works is used.
    /// "cuda" brings "shm" with it. "ucx" and "nixl" are used only if named, and do not encrypt.
    std::vector<std::string> transports;
    Encryption encryption = Encryption::between_hosts;
};

/// A message from a peer. The views last only as long as the call that is given them.
struct Notification {
    std::string_view peer;
    std::string_view message;
};

/// Whether a transport, or a fast path of one, works on this machine.
struct TransportStatus {
    std::string name;
    bool available = false;
    std::string reason;  ///< What it uses if it is available; otherwise why not, and how to mend that.
};

std::vector<TransportStatus> probe_transports();

/// One end of any number of transfers. It has a thread, which sleeps when idle and stands back while a caller polls.
/// Any thread. It does not survive fork().
class Agent {
public:
    static Result<Agent> create(AgentOptions options = {});

    Agent(Agent&& other) noexcept = default;
    Agent& operator=(Agent&& other) noexcept;
    ~Agent();

    [[nodiscard]] const std::string& name() const;

    /// Registers the caller's memory, which must stay valid until it is deregistered. If `peer` is given, only the
    /// holder of metadata(peer) reaches it.
    Result<Region> register_memory(std::span<std::byte> memory, Access access, std::string peer = {});

    /// The same for memory of a CUDA device, from any allocator that uses the device's primary context, as the CUDA
    /// runtime does. The first call loads the driver. It may be part of an allocation, as a PyTorch tensor is.
    Result<Region> register_device_memory(std::span<std::byte> memory, Access access, std::string peer = {},
                                          Exposure exposure = Exposure::region);

    /// Allocates and registers zeroed memory, out of which peers on this host copy in one step instead of two. To do so
    /// they map all of it read-only: those that `access` lets read, and, if it is for every peer to read, those that it
    /// is written to. A mapping cannot be taken back: after revoking such a peer, put nothing new in the region.
    Result<Region> allocate(std::size_t size, Access access, std::string peer = {});

    /// What a peer needs to reach this agent. It holds a key: keep it secret. If `peer` is given the key is that peer's
    /// alone, and whoever uses it goes by that name here; otherwise peers go by the names that they give themselves.
    [[nodiscard]] std::string metadata(const std::string& peer = {});

    /// Starts connecting to the agent that made `metadata`. Fails only if that cannot be used at all.
    Result<Peer> connect(std::string_view metadata);

    /// On return, no write or queued put that `peer` has posted so far lands another byte or notifies. Those that it
    /// posts after hearing of the fence, as it has by the end of its next flush, work as usual.
    void fence(const std::string& peer);

    /// Disconnects `peer` and refuses it from now on. Only a new metadata(peer) lets it in again.
    void revoke(const std::string& peer);

    /// Calls `handler` for each message that has arrived, in order, waiting up to `limit` for the first. Returns how
    /// many there were, or Errc::cancelled after shutdown. The handler may call the agent, and must not throw.
    Result<std::size_t> receive(const std::function<void(const Notification&)>& handler,
                                std::chrono::nanoseconds limit = {});

    /// Does a slice of the agent's work on this thread. Never required; a tight loop of it gives the lowest latency.
    void progress();

    /// An eventfd, owned by the agent, that becomes readable when a transfer ends or a message arrives.
    /// Read its 8 bytes to reset it, and then poll.
    [[nodiscard]] int descriptor();

    /// Cancels every transfer, ends every wait and closes every connection. The destructor does the same.
    void shutdown();

private:
    explicit Agent(std::shared_ptr<transfer::Engine> engine);

    std::shared_ptr<transfer::Engine> engine_;
};

}  // namespace baton
