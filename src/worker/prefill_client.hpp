#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "baton/agent.hpp"
#include "cluster/link.hpp"
#include "worker/engine.hpp"
#include "worker/hand_off_times.hpp"

namespace baton::worker {

/// A decode worker's end of its hand-offs with one prefill worker: it asks, pulls each chunk as it is offered, and
/// passes it to the engine. Whatever goes wrong, the engine is told to get the rest elsewhere. I/O thread only.
class PrefillClient {
public:
    struct Context {
        cluster::EventLoop& loop;
        const cluster::ClusterKey& key;
        const cluster::Description& self;
        Agent& agent;
        Engine& engine;
        std::function<void(const cluster::LinkSpeed&)> on_speed;
        std::function<void(JobId, const ArrivedChunk&)> on_chunk;
    };

    PrefillClient(const Context& context, cluster::PrefillAddress address, const http::Url& url);

    /// `on_answer` gets an Error only if the prefill worker refuses. One that is lost will fail the hand-off instead.
    /// `id` is not that of any fetch.
    void claim(std::uint64_t id, std::uint64_t context, std::function<void(const Result<>&)> on_answer);
    void end_claim(std::uint64_t id);

    void start(Engine::StartFetch request, std::uint64_t context);
    /// Ends the job's hand-off if it has one, and frees all that the prefill worker holds for it.
    void stop(JobId job);
    /// Has the prefill worker throw away its KV.
    void distrust();

    /// Once this is true it can only be replaced.
    [[nodiscard]] bool broken() const { return !link_; }

private:
    struct Pull {
        cluster::Offer offer;
        std::shared_ptr<std::byte[]> buffer;
        Region region;
        Transfer transfer;
        Time offered;
        bool done = false;
    };
    struct HandOff {
        JobId job;
        Range unoffered;
        cluster::Alarm deadline;
        std::deque<Pull> pulls;
    };

    void on_message(cluster::Message message);
    Result<> meet(const cluster::Description& prefill);
    Result<> pull(HandOff& hand_off, const cluster::Offer& offer);
    void on_pulled(const cluster::Offer& offer, const Result<>& result, const Telemetry& telemetry);
    void hand_to_engine(JobId job, Pull& pull);
    void measure(JobId job, const Pull& pull, const Telemetry& telemetry);
    void watch(std::uint64_t id, HandOff& hand_off);
    void give_up(std::uint64_t id, const Error& error);
    void break_off(const Error& error);

    const Context& context_;
    cluster::PrefillAddress address_;
    std::optional<cluster::Link> link_;
    std::optional<Peer> peer_;
    std::map<std::uint64_t, HandOff> hand_offs_;  ///< By the scheduler's number for the fetch.
    std::map<std::uint64_t, std::function<void(const Result<>&)>> claims_;  ///< Those not yet answered.
    double recent_bytes_ = 0;
    double recent_seconds_ = 0;
    Time last_pull_ended_;
    std::shared_ptr<void> alive_ = std::make_shared<char>();
};

}  // namespace baton::worker
