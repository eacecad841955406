#include "baton/peer.hpp"

#include "transfer/engine.hpp"

namespace baton {
namespace {

using transfer::Driver;
using transfer::Operation;

std::shared_ptr<Operation> post(transfer::Engine& engine, transfer::Remote& remote, Operation::Kind kind,
                                SpanList local, SpanList remote_spans, TransferOptions options) {
    auto operation = std::make_shared<Operation>(kind, std::move(local), std::move(remote_spans), std::move(options));
    const Driver::Guard guard(engine.driver());
    remote.post(operation);
    return operation;
}

}  // namespace

Peer::Peer(std::shared_ptr<transfer::Engine> engine, std::shared_ptr<transfer::Remote> remote)
    : engine_(std::move(engine)), remote_(std::move(remote)), window_(&remote_->windows().selected()) {}

Peer& Peer::operator=(Peer&& other) noexcept {
    Peer taken(std::move(other));
    std::swap(engine_, taken.engine_);
    std::swap(remote_, taken.remote_);
    std::swap(window_, taken.window_);
    return *this;
}

Peer::~Peer() {
    if (engine_) engine_->disconnect(remote_);
}

std::string Peer::name() const {
    const Driver::Guard guard(engine_->driver());
    return remote_->metadata().name;
}

std::vector<RegionInfo> Peer::regions() const {
    const Driver::Guard guard(engine_->driver());
    return remote_->metadata().regions;
}

Result<> Peer::update(std::string_view metadata) {
    BATON_LET(parsed, engine_->read_metadata(metadata));
    const Driver::Guard guard(engine_->driver());
    remote_->update(std::move(parsed));
    return {};
}

Transfer Peer::read(SpanList local, SpanList remote, TransferOptions options) {
    return {engine_,
            post(*engine_, *remote_, Operation::Kind::read, std::move(local), std::move(remote), std::move(options))};
}

Transfer Peer::write(SpanList local, SpanList remote, TransferOptions options) {
    return {engine_,
            post(*engine_, *remote_, Operation::Kind::write, std::move(local), std::move(remote), std::move(options))};
}

Transfer Peer::flush(TransferOptions options) {
    return {engine_, post(*engine_, *remote_, Operation::Kind::flush, {}, {}, std::move(options))};
}

Result<> Peer::notify(std::string_view message) {
    BATON_TRY(transfer::wire::check_message(message));
    const Driver::Guard guard(engine_->driver());
    return remote_->notify(message);
}

Result<> Peer::queue_put(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes) {
    if (bytes.size() > max_put_short_bytes) {
        return fail(Errc::invalid_argument, "put_short takes at most {} bytes, not {}; use write", max_put_short_bytes,
                    bytes.size());
    }
    const Driver::Guard guard(engine_->driver());
    return remote_->put(region, offset, bytes);
}

}  // namespace baton
