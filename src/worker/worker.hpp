#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "generation/sinks.hpp"
#include "worker/grammar_compiler.hpp"
#include "worker/prefill_client.hpp"

namespace baton::monitoring {
class Recorder;
}

namespace baton::worker {

/// One model at work: it answers requests, or reads prompts for other workers. I/O thread only.
class Worker final : public generation::Generator {
public:
    /// Everything here outlives the worker.
    struct Parts {
        cluster::EventLoop& loop;
        const cluster::ClusterKey& key;
        Agent& agent;
        generation::Runner& runner;
        std::uint32_t vocabulary_size;
        Duration stall_timeout;
        monitoring::Recorder& recorder;
    };

    /// Blocks until the model is warm. It fills in the description's load and transfer metadata.
    static Result<std::unique_ptr<Worker>> start(const Parts& parts, cluster::Description self);

    [[nodiscard]] const cluster::Description& description() const { return self_; }

    /// Has `listener` told of changes in load, link speed and state.
    void report_to(std::function<void(const cluster::Message&)> listener) { listener_ = std::move(listener); }

    generation::Ticket generate(generation::Request request, generation::Sink sink) override;
    generation::Ticket generate(generation::Request request, std::vector<cluster::PrefillAddress> prefill,
                                generation::Sink sink);

    struct Prefilling {
        generation::Ticket ticket;
        std::function<void(Range)> release;
    };
    /// `on_error` gets the Error if the reading fails or a lease expires.
    Prefilling prefill(cluster::Prefill request, std::function<void(cluster::Offer)> on_offer,
                       generation::Sink on_error);

    /// Copies a chunk that `prefill` has offered, off this thread. `done` is called only while `guard` lives.
    void copy_offered(const cluster::Offer& offer, std::weak_ptr<void> guard,
                      std::function<void(std::shared_ptr<std::byte[]>)> done);

    /// See PrefillClient::claim. The context is freed when the ticket is destroyed.
    Result<generation::Ticket> claim(const cluster::PrefillAddress& address,
                                     std::function<void(const Result<>&)> on_answer);

    /// See Scheduler::wipe.
    void wipe();

    /// Tells routers to send no more. What they send all the same is served.
    void drain();
    [[nodiscard]] bool is_idle() const { return open_.empty(); }

private:
    /// What the I/O thread keeps of a job.
    struct Open {
        std::string request_id;
        std::vector<cluster::PrefillAddress> prefill;  ///< The first is the one in use.
        std::function<void(cluster::Offer)> on_offer;
        std::string grammar;           ///< Until it goes to be compiled.
        std::shared_ptr<void> wanted;  ///< Lets the compiler see that the job has ended.
        std::shared_ptr<const void> compiled;
        std::size_t image_bytes = 0;
        HandOffTimes times;
    };

    Worker(const Parts& parts, cluster::Description self, std::optional<Region> offers);

    generation::Ticket open(JobId job, Open open, generation::Sink sink, Result<> valid, Engine::Command submit);
    void submit_when_ready(JobId job, Engine::Command submit);
    void close(JobId job);
    [[nodiscard]] Result<> check_token(Token token) const;
    [[nodiscard]] Result<> check_prompt(std::span<const Token> tokens, std::span<const generation::Image> images) const;
    [[nodiscard]] Result<> check_room(const Open& open) const;
    void set_stuck(bool stuck);
    void report_state();
    void on_chunk(JobId job, const ArrivedChunk& chunk);
    void on_news(Engine::News news);
    void on_event(JobId job, generation::Event event);
    void start_fetch(Engine::StartFetch fetch);
    PrefillClient* client_of(JobId job);
    Result<PrefillClient*> dial(const cluster::PrefillAddress& address);

    Parts parts_;
    cluster::Description self_;
    std::optional<Region> offers_;
    Engine engine_;
    Watchdog watchdog_;
    bool is_stuck_ = false;
    bool is_draining_ = false;
    GrammarCompiler compiler_{parts_.loop, parts_.runner};
    PrefillClient::Context client_context_;
    std::map<std::string, PrefillClient> clients_;  ///< By URL.
    std::function<void(const cluster::Message&)> listener_ = [](const cluster::Message&) {};
    generation::Sinks sinks_;
    std::unordered_map<JobId, Open> open_;
    JobId last_job_ = 0;
    std::uint64_t last_claim_ = std::uint64_t{1} << 63;  ///< Apart from the scheduler's numbers for fetches.
    std::shared_ptr<void> alive_ = std::make_shared<char>();
};

}  // namespace baton::worker
