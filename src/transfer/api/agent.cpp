#include "baton/agent.hpp"

#include "transfer/engine.hpp"

namespace baton {

Result<Agent> Agent::create(AgentOptions options) {
    BATON_LET(engine, transfer::Engine::start(std::move(options)));
    return Agent(std::move(engine));
}

Agent::Agent(std::shared_ptr<transfer::Engine> engine) : engine_(std::move(engine)) {}

Agent& Agent::operator=(Agent&& other) noexcept {
    Agent taken(std::move(other));
    std::swap(engine_, taken.engine_);
    return *this;
}

Agent::~Agent() {
    if (engine_) shutdown();
}

const std::string& Agent::name() const { return engine_->name(); }

Result<Region> Agent::register_memory(std::span<std::byte> memory, Access access, std::string peer) {
    if (access == Access::put_short) {
        return fail(Errc::invalid_argument,
                    "only allocated memory can have put_short access; use write access, which takes puts too");
    }
    BATON_LET(region, engine_->add_region({.bytes = memory, .access = access, .audience = std::move(peer)}));
    return Region(engine_, std::move(region));
}

Result<Region> Agent::register_device_memory(std::span<std::byte> memory, Access access, std::string peer,
                                             Exposure exposure) {
    if (access == Access::put_short) return fail(Errc::invalid_argument, "put_short cannot reach device memory");
    BATON_LET(on_device, transfer::DeviceRegion::examine(memory, access, exposure));
    BATON_LET(region, engine_->add_region({0, memory, access, std::move(peer), {}, std::move(on_device)}));
    return Region(engine_, std::move(region));
}

Result<Region> Agent::allocate(std::size_t size, Access access, std::string peer) {
    using transfer::Sharing;
    if (size == 0) return fail(Errc::invalid_argument, "cannot allocate 0 bytes");
    BATON_LET(mapping,
              transfer::Mapping::create(size, access == Access::put_short ? Sharing::writable : Sharing::read_only));
    BATON_TRY(mapping.commit());
    BATON_LET(region, engine_->add_region({0, mapping.bytes(), access, std::move(peer), std::move(mapping)}));
    return Region(engine_, std::move(region));
}

std::string Agent::metadata(const std::string& peer) { return engine_->metadata(peer); }

Result<Peer> Agent::connect(std::string_view metadata) {
    BATON_LET(parsed, engine_->read_metadata(metadata));
    BATON_LET(remote, engine_->connect(std::move(parsed)));
    return Peer(engine_, std::move(remote));
}

void Agent::fence(const std::string& peer) { engine_->fence(peer); }

void Agent::revoke(const std::string& peer) { engine_->revoke(peer); }

Result<std::size_t> Agent::receive(const std::function<void(const Notification&)>& handler,
                                   std::chrono::nanoseconds limit) {
    return engine_->receive(handler, limit);
}

void Agent::progress() { engine_->driver().poll(); }

int Agent::descriptor() { return engine_->driver().descriptor(); }

void Agent::shutdown() { engine_->shutdown(); }

}  // namespace baton
