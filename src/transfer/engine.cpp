#include "transfer/engine.hpp"

#include "base/random.hpp"
#include "base/text.hpp"

namespace baton::transfer {
namespace {

using namespace std::chrono_literals;

/// How long the last messages to a peer get to arrive, after its handle is gone or its agent is shut down.
constexpr Duration linger_after_disconnect = 5s;
constexpr Duration linger_at_shutdown = 50ms;

std::unexpected<Error> is_shut_down() { return fail(Errc::cancelled, "the agent has been shut down"); }

}  // namespace

Result<std::shared_ptr<Engine>> Engine::start(AgentOptions options) {
    if (options.name.size() > max_name_bytes) {
        return fail(Errc::invalid_argument, "an agent's name has at most {} bytes", max_name_bytes);
    }
    BATON_LET(choice, choose_transports(options.transports));
    BATON_LET(descriptors, Driver::open_descriptors());
    if (options.name.empty()) options.name = random_id();
    auto engine = std::make_shared<Engine>(
        std::move(descriptors),
        ConnectSettings{options.name, std::move(choice.transports), options.encryption, choice.cuda});
    BATON_TRY(engine->listen(options, choice.by_name));
    engine->driver_.start(engine);
    return engine;
}

Engine::Engine(Driver::Descriptors descriptors, ConnectSettings settings)
    : driver_(std::move(descriptors)), settings_(std::move(settings)), instance_(random_u64()) {}

Result<> Engine::listen(const AgentOptions& options, bool every_transport_is_needed) {
    for (const Transport* transport : std::exchange(settings_.transports, {})) {
        auto listening = transport->listen(options);
        if (!listening) {
            // One that this machine lacks is left out, and doctor says why. A taken port or a bad host is an error.
            if (!every_transport_is_needed && !transport->probe().front().available) continue;
            return std::unexpected(listening.error());
        }
        settings_.transports.push_back(transport);
        settings_.on_loopback |= listening->is_loopback;
        for (std::string& address : listening->addresses) {
            endpoints_.push_back({std::string(transport->name()), std::move(address)});
        }
        acceptors_.emplace_back(driver_.loop(), settings_, gate_, *transport, std::move(listening->socket),
                                std::bind_front(&Engine::admit, this, transport));
    }
    if (acceptors_.empty()) return fail(Errc::unavailable, "no transport works here; `baton doctor` says why");
    return {};
}

void Engine::admit(const Transport* transport, Visitor visitor, std::unique_ptr<Channel> channel) {
    // Bytes left in a connection that its sender gave up must not land on top of what it sends through this one.
    sessions_.remove_if(
        [&](const Session& old) { return old.visitor().link == visitor.link && old.visitor().name == visitor.name; });
    const auto sweep_soon = [this] {
        sweep_.start(driver_.loop(), {}, [this] { sessions_.remove_if(std::mem_fn(&Session::ended)); });
    };
    // A peer on another host has no business naming handles of this one.
    sessions_.emplace_back(driver_, registry_, settings_.cuda && transport->is_local(), inbox_, ++sessions_admitted_,
                           std::move(visitor), std::move(channel), sweep_soon);
}

Result<std::shared_ptr<const LocalRegion>> Engine::add_region(LocalRegion region) {
    const Driver::Guard guard(driver_);
    if (shut_down_) return is_shut_down();
    return registry_.add(std::move(region));
}

void Engine::remove_region(RegionId region) {
    const Driver::Guard guard(driver_);
    if (!registry_.remove(region)) return;
    for (Session& session : sessions_) session.forget_region(region);
    for (const auto& remote : remotes_) remote->forget_region(region);
}

std::string Engine::metadata(const std::string& peer) {
    const Driver::Guard guard(driver_);
    return encode_metadata(
        {name(), instance_, gate_.issue(peer), gate_.epoch(), endpoints_, registry_.visible_to(peer)});
}

Result<Metadata> Engine::read_metadata(std::string_view blob) const {
    BATON_LET(metadata, decode_metadata(blob));
    for (const Endpoint& endpoint : metadata.endpoints) {
        if (std::ranges::contains(settings_.transports, endpoint.transport, &Transport::name)) {
            return std::move(metadata);
        }
    }
    return fail(Errc::incompatible, "peer \"{}\" has no transport in common with this agent; see BATON_TRANSPORTS",
                printable(metadata.name));
}

Result<std::shared_ptr<Remote>> Engine::connect(Metadata metadata) {
    const Driver::Guard guard(driver_);
    if (shut_down_) return is_shut_down();
    auto remote = std::make_shared<Remote>(driver_, registry_, settings_, std::move(metadata));
    remotes_.insert(remote);
    has_remotes_ = true;
    remote->connect();
    return remote;
}

void Engine::disconnect(const std::shared_ptr<Remote>& remote) {
    const Driver::Guard guard(driver_);
    if (shut_down_) return;
    retire(remote, {Errc::cancelled, "its peer's handle was destroyed"});
}

void Engine::retire(const std::shared_ptr<Remote>& remote, const Error& reason) {
    if (!retiring_.insert(remote.get()).second) return;
    remote->end_all(reason);
    if (!remote->has_unflushed()) {
        drop(remote);
        return;
    }
    const auto then_drop = [this, remote](const Result<>&, const Telemetry&) {
        const Driver::Guard guard(driver_);
        drop(remote);
    };
    const auto flush = std::make_shared<Operation>(Operation::Kind::flush, SpanList{}, SpanList{},
                                                   TransferOptions{linger_after_disconnect, {}, then_drop});
    remote->post(flush);
}

void Engine::drop(const std::shared_ptr<Remote>& remote) {
    remote->close(is_shut_down().error());
    remotes_.erase(remote);
    retiring_.erase(remote.get());
    has_remotes_ = !remotes_.empty();
    driver_.announce();
}

void Engine::fence(const std::string& peer) {
    const Driver::Guard guard(driver_);
    const wire::Epoch epoch = gate_.fence(peer);
    for (Session& session : sessions_) {
        if (session.visitor().name == peer) session.fence(epoch);
    }
}

void Engine::revoke(const std::string& peer) {
    const Driver::Guard guard(driver_);
    gate_.revoke(peer);
    sessions_.remove_if([&](const Session& session) { return session.visitor().name == peer; });
}

Result<std::size_t> Engine::receive(const std::function<void(const Notification&)>& handler, Duration limit) {
    if (limit > Duration::zero()) {
        driver_.wait([this] { return inbox_.has_mail() || shut_down_; }, later(Clock::now(), limit));
    } else if (!inbox_.has_mail()) {
        driver_.poll();
    }
    if (!inbox_.has_mail()) return shut_down_ ? Result<std::size_t>(is_shut_down()) : 0;

    // The spare buffer is taken out while in use, since a handler may itself receive.
    thread_local ByteQueue spare;
    ByteQueue batch;
    batch.swap(spare);
    {
        const Driver::Guard guard(driver_);
        if (inbox_.full()) {
            for (Session& session : sessions_) driver_.loop().activate(session);
        }
        inbox_.take(batch);
    }
    const std::size_t count = Inbox::deliver(batch.view(), handler);
    batch.swap(spare);
    return count;
}

void Engine::shutdown() {
    {
        const Driver::Guard guard(driver_);
        if (shut_down_.exchange(true)) return;
        acceptors_.clear();
        sessions_.clear();
        for (const auto& remote : std::set(remotes_)) retire(remote, is_shut_down().error());
        driver_.announce();
    }
    driver_.wait([this] { return !has_remotes_; }, Clock::now() + linger_at_shutdown);
    {
        const Driver::Guard guard(driver_);
        for (const auto& remote : std::set(remotes_)) drop(remote);
    }
    driver_.stop();
}

}  // namespace baton::transfer
