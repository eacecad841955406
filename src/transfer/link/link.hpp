#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "transfer/device/stage.hpp"
#include "transfer/link/device_shares.hpp"
#include "transfer/link/frame_reader.hpp"
#include "transfer/link/frame_writer.hpp"
#include "transfer/link/shares.hpp"
#include "transfer/loop/driver.hpp"

namespace baton::transfer {

/// What the two ends of a connection have in common: frames in and out, and payloads that can be let go of at any
/// moment. A Remote is the end that asks, and a Session the end that answers. Under the agent's lock.
class Link : public Task {
public:
    Link(Driver& driver, const Registry& registry, bool uses_cuda)
        : driver_(driver), registry_(registry), uses_cuda_(uses_cuda) {}

    ~Link() override { let_go_of_devices(); }

    bool step() final;
    bool prepare_to_sleep() final;
    void on_signal() final { channel_->on_signal(); }

    /// The region is gone: stops using its memory now.
    void forget_region(RegionId region);

protected:
    /// What was started for a segment that lies in device memory.
    using Staged = std::optional<Result<Stage>>;

    void attach(std::unique_ptr<Channel> channel);
    /// Closes the connection and drops all that was queued on it.
    void detach();

    /// An error from any of these ends the connection.
    virtual Result<> on_frame(const wire::Frame& frame) = 0;
    /// All of a payload has come, or been skipped.
    virtual void on_payload_end() = 0;
    /// Whether the payload that is arriving is the last of its transfer.
    [[nodiscard]] virtual bool payload_is_last() const = 0;
    /// Goes on with batches whose work on a device has finished.
    virtual void advance_batches() = 0;
    /// Adds a segment to the writer, which has room. Returns what that cost in bytes, or 0 if there was none.
    virtual std::size_t add_segment() = 0;
    /// The region of the payload that is being received, or sent, went away, and the payload was abandoned.
    virtual void on_incoming_lost(const Error& error) = 0;
    virtual void on_outgoing_lost(const Error& error) = 0;
    virtual void on_broken(const Error& error) = 0;
    /// If not, the socket is left alone until it is signalled.
    [[nodiscard]] virtual bool expects_frames() const { return true; }
    [[nodiscard]] virtual bool can_take_frames() const { return true; }
    /// Whether the peer may see all of a region, given that it is being sent a part.
    [[nodiscard]] virtual bool peer_may_map(const LocalRegion& region) const = 0;

    /// Handles the frames about shared regions, which either end sends. Any other is malformed.
    Result<> on_sharing(const wire::Frame& frame);

    /// These check a segment's extents, and put the memory for its payload in `incoming_` or `outgoing_`.
    Result<> resolve_incoming(const Extents& extents, const Claim& claim);
    Result<> resolve_outgoing(const Extents& extents, const Claim& claim, Staged stage);
    [[nodiscard]] bool is_gathered(const Staged& stage) const {
        return !stage || !*stage || device_.done((*stage)->gathered());
    }

    /// Lets go of the memory of the payload that is arriving, and skips the rest.
    void abandon_incoming();

    /// Adds a frame whose payload is `source`, already resolved into `outgoing_`: by reference if the peer can map it,
    /// in which case this returns true, and otherwise inline.
    template <class Body>
    bool add_with_payload(const Body& body, std::string_view tail, const Extents& source) {
        const bool shared = share_outgoing();
        writer_.add(body, tail, shared ? wire::bytes_of(source) : std::string_view());
        if (!shared) writer_.add_payload(outgoing_.memory);
        return shared;
    }

    /// Receives a payload of `bytes` into `incoming_` if `wanted`, and otherwise nowhere. `shared_source` is the
    /// frame's list of source extents, and is empty if the bytes follow the frame.
    Result<> take_payload(std::uint32_t bytes, std::string_view shared_source, bool wanted);

    /// Splits a frame into its fixed part and its tail, and calls `handle` with them.
    template <class Body, class Handle>
    static Result<> open(const wire::Frame& frame, Handle handle) {
        Body body;
        if (frame.body.size() < sizeof body) [[unlikely]] {
            return malformed(frame.kind);
        }
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size has just been checked.
        std::memcpy(&body, frame.body.data(), sizeof body);
        return handle(body, frame.body.substr(sizeof body));
    }
    static std::unexpected<Error> malformed(wire::Kind kind);

    // NOLINTBEGIN(readability-identifier-naming): the two ends work on these together with this class.
    Driver& driver_;
    const Registry& registry_;
    std::unique_ptr<Channel> channel_;
    FrameReader reader_;
    FrameWriter writer_;
    Shares shares_;
    Resolved incoming_;
    Resolved outgoing_;
    bool uses_cuda_;
    DeviceQueue device_{driver_.loop(), *this};
    DeviceShares device_shares_{driver_, registry_, device_, writer_};
    // NOLINTEND(readability-identifier-naming)

private:
    Result<bool> receive();
    bool send();
    bool share_outgoing();
    Result<bool> work();
    Result<> end_payload();
    void let_go_of_devices();

    std::optional<Watch> watch_;
    Extents source_;
    std::size_t spent_ = 0;  ///< Bytes handled in this step.
    std::optional<Stage> sending_;
    std::optional<Stage> arriving_;
    std::deque<Ticket> scatters_;  ///< The latest few.
    Ticket awaited_ = 0;           ///< The last payload has not ended, nor is a frame taken, until this is done.
};

}  // namespace baton::transfer
