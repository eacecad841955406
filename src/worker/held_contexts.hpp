#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "worker/worker.hpp"

namespace baton::worker {

/// The prompts that a prefill worker reads before any decode worker asks for them. Their KV waits in host memory, so
/// that it holds up no other work in the model's cache. At most `kv_tokens` are held, or what fits in `spare_bytes`,
/// and further prompts wait their turn. Each expires by an alarm of its own, whatever the scheduler is doing. I/O
/// thread only.
class HeldContexts {
public:
    HeldContexts(cluster::EventLoop& loop, Agent& agent, Worker& worker, std::uint64_t spare_bytes);

    /// `done` gets the context's id, which is never 0. Until then, destroying the ticket stops the reading.
    generation::Ticket read(generation::Request request, std::function<void(Result<std::uint64_t>)> done);

    /// Grants a context to the first who asks before it expires. Destroying the ticket frees it.
    std::optional<generation::Ticket> claim(std::uint64_t id);

    /// As Worker::prefill, from the request's context. Nothing if that is gone, or has no piece that begins where the
    /// request does.
    std::optional<Worker::Prefilling> offer(const cluster::Prefill& request,
                                            std::function<void(cluster::Offer)> on_offer, generation::Sink on_error);

    /// Adds what is held and waiting here.
    void add_to(scheduling::Load& load) const;
    [[nodiscard]] bool is_empty() const { return held_.empty(); }

private:
    struct Piece {
        std::shared_ptr<std::byte[]> bytes;
        Region region;
        cluster::Offer offer;
    };
    struct Held {
        cluster::Alarm expiry;
        scheduling::Fetch wanted;  ///< Until it is admitted.
        std::uint32_t tokens = 0;
        std::function<void(Result<std::uint64_t>)> done;  ///< Until it has been read.
        bool admitted = false;
        bool claimed = false;
        std::optional<Worker::Prefilling> reading;
        std::deque<Piece> pieces;
        std::size_t offered = 0;
        std::function<void(cluster::Offer)> on_offer;
        generation::Sink on_error;
    };

    void admit();
    void keep(std::uint64_t id, cluster::Offer offer, std::shared_ptr<std::byte[]> bytes);
    void end_reading(std::uint64_t id, const Result<>& outcome);
    void offer_next(Held& held);
    void renew(std::uint64_t id, Held& held);
    void drop(std::uint64_t id);
    Held* find(std::uint64_t id);

    cluster::EventLoop& loop_;
    Agent& agent_;
    Worker& worker_;
    const scheduling::Capacity& capacity_;
    std::map<std::uint64_t, Held> held_;
    std::deque<std::uint64_t> waiting_;
    std::uint64_t last_id_;
    std::uint64_t max_tokens_;
    std::uint64_t tokens_ = 0;
    std::size_t waiting_image_bytes_ = 0;
    std::shared_ptr<void> alive_ = std::make_shared<char>();
};

}  // namespace baton::worker
