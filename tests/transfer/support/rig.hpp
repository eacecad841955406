#pragma once

#include <deque>
#include <memory>
#include <string>

#include "transfer/link/remote.hpp"
#include "transfer/link/session.hpp"

namespace baton::test {

/// One direction of a connection in memory.
struct Pipe {
    std::size_t capacity = 0;
    std::string bytes;
    std::deque<Fd> descriptors;
};

/// Registered memory with marked bytes on both sides.
class Guarded {
public:
    Guarded(transfer::Registry& registry, std::size_t size, Access access, std::string audience = {});

    [[nodiscard]] std::span<std::byte> bytes() const { return region_->bytes; }
    [[nodiscard]] Span all() const { return {region_->id, 0, bytes().size()}; }
    [[nodiscard]] bool guards_are_intact() const;

private:
    std::vector<std::byte> memory_;
    std::shared_ptr<const transfer::LocalRegion> region_;
};

/// The two ends of a connection with no thread, socket or clock between them, so that a test can act at any byte.
struct Rig {
    /// Each pipe holds up to `capacity` bytes.
    explicit Rig(std::size_t capacity);
    ~Rig();

    std::shared_ptr<transfer::Operation> post(transfer::Operation::Kind kind, SpanList local, SpanList remote,
                                              TransferOptions options = {});

    void cancel(transfer::Operation& operation) { remote.end(operation, std::unexpected(Error{Errc::cancelled})); }

    /// Steps each end once, and says whether anything moved.
    bool step();
    void settle();

    Pipe to_session;
    Pipe to_remote;
    transfer::Driver driver;
    transfer::Registry near;
    transfer::Registry far;
    transfer::Inbox inbox;
    transfer::ConnectSettings settings;
    transfer::Remote remote;
    transfer::Session session;
};

}  // namespace baton::test
