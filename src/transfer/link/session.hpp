#pragma once

#include <deque>
#include <functional>

#include "transfer/connect/gate.hpp"
#include "transfer/link/inbox.hpp"
#include "transfer/link/link.hpp"

namespace baton::transfer {

/// The owner's end of a connection: it checks what a peer asks against the registry, and does it.
class Session final : public Link {
public:
    /// `number` differs for each session of an agent, and is not 0. `ended` must not destroy the session at once.
    Session(Driver& driver, const Registry& registry, bool uses_cuda, Inbox& inbox, std::uint64_t number,
            Visitor visitor, std::unique_ptr<Channel> channel, std::function<void()> ended);

    [[nodiscard]] const Visitor& visitor() const { return visitor_; }
    [[nodiscard]] bool ended() const { return !channel_; }

    /// Refuses every write and put that was posted before the peer heard of `epoch`, starting with the current one.
    void fence(wire::Epoch epoch);

private:
    struct PendingRead {
        Extents source;
        Staged stage;
    };
    /// What to say of a batch once its work is done.
    struct BatchAnswer {
        Ticket work = 0;
        std::string why_bounced;
    };

    Result<> on_frame(const wire::Frame& frame) override;
    void on_payload_end() override;
    [[nodiscard]] bool payload_is_last() const override { return write_.last != 0; }
    void advance_batches() override;
    std::size_t add_segment() override;
    void on_incoming_lost(const Error& error) override { write_result_ = std::unexpected(error); }
    void on_outgoing_lost(const Error& error) override { read_result_ = std::unexpected(error); }
    void on_broken(const Error& /*error*/) override { ended_(); }
    [[nodiscard]] bool can_take_frames() const override;
    [[nodiscard]] bool peer_may_map(const LocalRegion& /*region*/) const override { return true; }

    Result<> on_write(const wire::Write& write, std::string_view tail);
    Result<> on_read(const wire::Read& read, std::string_view tail);
    void gather_ahead();
    Result<> on_device_read(const wire::DeviceRead& read, std::string_view tail);
    Result<> on_device_write(const wire::DeviceWrite& write, std::string_view tail);
    [[nodiscard]] Result<Placed> place_ours(const Selection& selection, Claim::Use use) const;
    Result<> queue_answer(Result<BatchAnswer> answer);
    Result<> apply_put(const wire::Put& put, std::string_view bytes);
    void answer(std::uint64_t operation, const Result<>& result);
    [[nodiscard]] Result<> check_fence(wire::Epoch epoch) const;

    Inbox& inbox_;
    std::uint64_t number_;
    Visitor visitor_;
    std::function<void()> ended_;

    wire::Write write_{};  ///< The segment being received.
    Result<> write_result_;
    Extents targets_;
    std::deque<PendingRead> reads_;
    std::deque<Result<BatchAnswer>> batches_;
    std::optional<Result<>> read_result_;  ///< Of the segment being sent, to be told when it has gone.
    Result<> puts_result_;                 ///< The first refusal since the last flush.
};

}  // namespace baton::transfer
