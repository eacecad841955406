#pragma once

#include <list>
#include <memory>
#include <set>

#include "transfer/connect/acceptor.hpp"
#include "transfer/link/remote.hpp"
#include "transfer/link/session.hpp"

namespace baton::transfer {

/// All that an agent owns, kept alive by every handle. Any thread: each method takes the lock.
class Engine {
public:
    static Result<std::shared_ptr<Engine>> start(AgentOptions options);
    Engine(Driver::Descriptors descriptors, ConnectSettings settings);

    Driver& driver() { return driver_; }
    [[nodiscard]] const std::string& name() const { return settings_.name; }

    Result<std::shared_ptr<const LocalRegion>> add_region(LocalRegion region);
    void remove_region(RegionId region);

    std::string metadata(const std::string& peer);

    /// Checks that a peer's metadata can be used from here.
    [[nodiscard]] Result<Metadata> read_metadata(std::string_view blob) const;
    Result<std::shared_ptr<Remote>> connect(Metadata metadata);
    /// Cancels its transfers, and closes it once its last messages have arrived.
    void disconnect(const std::shared_ptr<Remote>& remote);

    void fence(const std::string& peer);
    void revoke(const std::string& peer);
    Result<std::size_t> receive(const std::function<void(const Notification&)>& handler, Duration limit);
    void shutdown();

private:
    Result<> listen(const AgentOptions& options, bool every_transport_is_needed);
    void admit(const Transport* transport, Visitor visitor, std::unique_ptr<Channel> channel);
    void retire(const std::shared_ptr<Remote>& remote, const Error& reason);
    void drop(const std::shared_ptr<Remote>& remote);

    Driver driver_;
    ConnectSettings settings_;
    std::uint64_t instance_;
    std::vector<Endpoint> endpoints_;
    Registry registry_;
    Gate gate_;
    Inbox inbox_;
    std::list<Acceptor> acceptors_;
    std::list<Session> sessions_;
    std::uint64_t sessions_admitted_ = 0;
    Timer sweep_;
    std::set<std::shared_ptr<Remote>> remotes_;
    std::set<const Remote*> retiring_;  ///< Those of them that wait for their last flush.
    std::atomic<bool> has_remotes_ = false;
    std::atomic<bool> shut_down_ = false;
};

}  // namespace baton::transfer
