#include "transfer/connect/gate.hpp"

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace baton::transfer {

Gate::Gate() : secret_(random_bytes(32)) {}

psk_tls::Credential Gate::issue(const std::string& peer) {
    std::string& identity = identity_of_[peer];
    if (identity.empty()) {
        identity = random_id();
        peer_of_[identity] = peer;
        revoked_.erase(peer);
    }
    return {identity, psk_tls::derive_key(secret_, identity)};
}

std::optional<std::string> Gate::key_for(std::string_view identity) const {
    if (!peer_of_.contains(identity)) return std::nullopt;
    return psk_tls::derive_key(secret_, identity);
}

Result<Visitor> Gate::admit(std::string_view identity, const std::string& name, std::uint64_t link) const {
    const auto found = peer_of_.find(identity);
    if (found == peer_of_.end()) return fail(Errc::denied, "this key has been revoked");
    const std::string& grant = found->second;
    if (grant.empty()) {
        if (revoked_.contains(name)) return fail(Errc::denied, "\"{}\" has been revoked", printable(name));
        if (identity_of_.contains(name)) {
            return fail(Errc::denied, "the name \"{}\" belongs to metadata that was made for it", printable(name));
        }
    }
    Visitor visitor{.name = grant.empty() ? name : grant, .grant = grant, .link = link};
    if (const auto fence = fenced_at_.find(visitor.name); fence != fenced_at_.end()) visitor.fenced_at = fence->second;
    return visitor;
}

void Gate::revoke(const std::string& peer) {
    if (peer.empty()) return;
    if (const auto entry = identity_of_.extract(peer)) peer_of_.erase(entry.mapped());
    revoked_.insert(peer);
}

}  // namespace baton::transfer
