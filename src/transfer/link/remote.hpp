#pragma once

#include <deque>
#include <map>
#include <memory>

#include "transfer/connect/dialer.hpp"
#include "transfer/link/flush_ledger.hpp"
#include "transfer/link/link.hpp"
#include "transfer/link/operation.hpp"
#include "transfer/link/windows.hpp"

namespace baton::transfer {

/// The asking end of a connection, behind a Peer. It carries operations and short messages, and dials when it has no
/// connection. If one breaks, everything on it fails: nothing is ever sent twice.
class Remote final : public Link {
public:
    Remote(Driver& driver, const Registry& registry, const ConnectSettings& settings, Metadata metadata);

    [[nodiscard]] const Metadata& metadata() const { return metadata_; }
    [[nodiscard]] const Windows& windows() const { return windows_; }
    void update(Metadata metadata);

    /// Starts connecting, unless that is done or under way.
    void connect();
    /// Takes a connection that has been made.
    void use(Connection connection);

    void post(const std::shared_ptr<Operation>& operation);
    Result<> notify(std::string_view message);
    Result<> put(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes);

    /// Ends an operation in flight, and lets go of its memory.
    void end(Operation& operation, Result<> result);
    void end_all(const Error& error);

    /// Whether a message or put has been queued that no flush has covered.
    [[nodiscard]] bool has_unflushed() const { return ledger_.has_unflushed(); }

    /// Ends everything, for good. Later calls fail with `error`.
    void close(const Error& error);

private:
    struct PendingRead {
        std::shared_ptr<Operation> operation;
        Extents local;
        std::uint32_t bytes = 0;
        bool last = false;
        bool has_data = false;
    };
    struct StagedWrite {
        Operation* operation = nullptr;
        Segment segment;
        Staged stage;
    };
    /// A batch between devices. It keeps its place and its slot after its operation has ended.
    struct Flight {
        enum class State : std::uint8_t { unsent, sent, answered };

        Operation* operation = nullptr;
        std::uint32_t slot = 0;
        Batch batch;
        State state = State::unsent;
        Ticket packing = 0;  ///< Of a write, into our bounce buffer.
        Ticket landing = 0;  ///< Of a read.
    };
    using Queue = std::map<std::uint64_t, Operation*>;
    Result<> on_frame(const wire::Frame& frame) override;
    void on_payload_end() override {}
    [[nodiscard]] bool payload_is_last() const override { return reads_in_flight_.front().last; }
    void advance_batches() override;
    std::size_t add_segment() override;
    void on_incoming_lost(const Error& error) override {
        end(*reads_in_flight_.front().operation, std::unexpected(error));
    }
    void on_outgoing_lost(const Error& error) override { end(*writing_, std::unexpected(error)); }
    void on_broken(const Error& error) override;
    [[nodiscard]] bool expects_frames() const override { return !operations_.empty(); }
    [[nodiscard]] bool peer_may_map(const LocalRegion& region) const override;

    Queue& queue_of(const Operation& operation) { return operation.kind == Operation::Kind::read ? reads_ : writes_; }
    static Error about_local(const Error& error) { return {error.code, "local " + error.message}; }

    // remote.cpp: the connection.
    void on_dialed(Result<Connection> connection);
    void lose_connection(const Error& error);
    [[nodiscard]] Error about_peer(const Error& error) const;

    // remote_shorts.cpp: messages, puts and flushes.
    Result<> admit_short();
    void add_flush(std::uint64_t operation);

    // remote_segments.cpp: reads and writes whose bytes cross the connection.
    void begin_segment(Operation& operation, Segment& segment) const;
    void count_payload(Operation& operation, std::uint32_t bytes, bool shared) const;
    std::size_t add_read();
    std::size_t add_write();
    std::size_t send_write(Operation& operation, const Segment& segment, Staged stage);
    Result<> on_data(const wire::Data& data, std::string_view source);
    Result<> on_read_end(const wire::ReadEnd& read_end, std::string_view message);
    Result<> on_outcome(const wire::Outcome& outcome, std::string_view message);
    [[nodiscard]] Result<> peers_verdict(std::uint64_t status, std::string_view message) const;

    // remote_devices.cpp: waiting for a device, and segments out of one.
    Result<> prepare_for_devices(Operation& operation);
    bool may_start(Operation& operation);
    void choose_route(Operation& operation) const;
    void stage_writes();
    std::size_t add_device_write();
    void end_on_devices(Operation& operation, bool is_done);

    // remote_batches.cpp: from device to device.
    std::size_t add_batch(Operation& operation);
    Result<> start_flight(Flight& flight);
    Result<> land(Flight& flight, const Selection& source);
    void send_flight(Flight& flight);
    Result<> on_device_done(const wire::DeviceDone& done, std::string_view text);
    void give_up(Operation& operation, const Error& error);
    [[nodiscard]] bool has_write_in_flight() const;

    Metadata metadata_;
    Dialer dialer_;
    const Transport* transport_ = nullptr;
    std::optional<Error> closed_;

    std::uint64_t last_id_ = 0;
    std::map<std::uint64_t, std::shared_ptr<Operation>> operations_;
    Queue reads_;  ///< These two have segments or batches left to cut, and go in order of id.
    Queue writes_;
    std::deque<PendingRead> reads_in_flight_;
    std::size_t read_bytes_in_flight_ = 0;
    bool read_window_full_ = false;
    std::shared_ptr<Operation> writing_;  ///< Whose payload the writer may hold.
    Segment segment_;
    std::deque<StagedWrite> staged_;
    std::deque<Flight> flights_;

    Windows windows_;
    FlushLedger ledger_;
};

}  // namespace baton::transfer
