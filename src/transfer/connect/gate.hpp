#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/psk_tls.hpp"
#include "transfer/wire.hpp"

namespace baton::transfer {

/// A peer that has proved a key.
struct Visitor {
    std::string name;
    std::string grant;       ///< Its name again if the key was made for it alone; empty for the shared key.
    std::uint64_t link = 0;  ///< The same on each connection that one Peer handle makes.
    wire::Epoch fenced_at = 0;
};

/// Who may connect to an agent, under which name, and whose writes are fenced. Under the agent's lock.
class Gate {
public:
    Gate();

    /// The credential for `peer`, or the shared one if that is empty.
    psk_tls::Credential issue(const std::string& peer);
    [[nodiscard]] std::optional<std::string> key_for(std::string_view identity) const;

    /// Decides on a peer that has proved the key of `identity` and calls itself `name`.
    [[nodiscard]] Result<Visitor> admit(std::string_view identity, const std::string& name, std::uint64_t link) const;

    void revoke(const std::string& peer);
    wire::Epoch fence(const std::string& peer) { return fenced_at_[peer] = ++epoch_; }
    [[nodiscard]] wire::Epoch epoch() const { return epoch_; }

private:
    std::string secret_;
    std::map<std::string, std::string> identity_of_;
    std::map<std::string, std::string, std::less<>> peer_of_;
    std::set<std::string> revoked_;
    std::map<std::string, wire::Epoch> fenced_at_;
    wire::Epoch epoch_ = 0;
};

}  // namespace baton::transfer
