#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "generation/sinks.hpp"
#include "router/members.hpp"
#include "scheduling/progress.hpp"

namespace baton::router {

/// Sends each request to workers and relays its tokens. If the decode worker is lost, another goes on with it.
/// I/O thread only.
class Router final : public generation::Generator {
public:
    /// A request that has lost its worker waits up to `worker_wait` for another. So do new ones, for that long after
    /// the last decode worker went.
    Router(cluster::EventLoop& loop, const cluster::ClusterKey& key, scheduling::Placement placement,
           Duration worker_wait, std::function<void(const Members::Model&)> on_model);

    generation::Ticket generate(generation::Request request, generation::Sink sink) override;

    [[nodiscard]] Members& members() { return members_; }

private:
    using RequestId = scheduling::RequestId;

    /// A request's way from worker to worker. Each stay has a number of its own, so that nothing late from an earlier
    /// one is taken for the answer.
    struct Journey {
        RequestId id = 0;
        int losses = 0;  ///< Of workers, since its last token.
        scheduling::Progress progress;
        RequestId stay = 0;  ///< 0 while it waits.
        WorkerId decoder = 0;
        std::string left_because;
        Time deadline;  ///< Of its waiting.
    };

    Result<> send_out(Journey& journey);
    void end_stay(Journey& journey);
    void forget(RequestId id);
    void give_up(RequestId id, Error error);
    void on_reply(cluster::Reply reply);
    void on_lost(WorkerId worker, const std::string& reason, bool planned);
    void on_change();
    void wait(Journey& journey);
    void stop_waiting(const Journey& journey);
    void send_out_waiting();

    cluster::EventLoop& loop_;
    scheduling::Placement placement_;
    Duration worker_wait_;
    Members members_;
    bool could_decode_ = false;
    Time patient_until_;

    generation::Sinks sinks_;
    std::unordered_map<RequestId, Journey> journeys_;
    boost::unordered_flat_map<RequestId, Journey*> stays_;
    std::map<RequestId, Journey*> waiting_;  ///< Oldest first.
    std::size_t waiting_image_bytes_ = 0;
    cluster::Alarm retry_;
    RequestId last_id_ = 0;
    std::shared_ptr<void> alive_ = std::make_shared<char>();
};

}  // namespace baton::router
