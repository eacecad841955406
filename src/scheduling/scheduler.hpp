#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "scheduling/batch.hpp"
#include "scheduling/fetch.hpp"
#include "scheduling/load.hpp"

namespace baton::scheduling {

/// What a scheduler has to tell. None of these may call back into it.
class Outputs {
public:
    virtual ~Outputs() = default;

    /// An event of an answer, or the Error that ends a prefill.
    virtual void on_event(JobId job, generation::Event event) = 0;

    /// Get what is `wanted`, and pass it to deliver() under this `fetch`.
    virtual void start_fetch(JobId job, std::uint64_t fetch, Fetch wanted) = 0;
    /// No more is wanted from it.
    virtual void stop_fetch(JobId job) = 0;
    /// The next fetch is from the job's other prefill worker.
    virtual void change_source(JobId job) = 0;
    /// What was fetched may be why the logits are not finite, so the worker that it came from should wipe().
    virtual void distrust_source(JobId job) = 0;

    /// A chunk is ready in the leases' memory, and stays there until release().
    virtual void offer(JobId job, Range range, std::span<const std::byte> bytes) = 0;

    /// A step of the model comes next, so what has been told should be passed on now. The time that an image takes is
    /// not known.
    virtual void before_compute(std::optional<double> /*expected_seconds*/) {}
};

/// Decides all that one worker does with its model: who is admitted, what each step holds, and which KV is loaded,
/// offered and cached. It does no I/O and reads only the clock that it is given. One thread.
class Scheduler {
public:
    /// `offers` is memory for chunks in flight: Capacity::offer_bytes(), or none on a worker that only answers.
    Scheduler(const Capacity& capacity, generation::Runner& runner, Outputs& outputs, std::span<std::byte> offers,
              std::function<Time()> clock);

    /// Runs a few steps, so that speed is known before the first request.
    Result<> warm_up();

    /// Queues a request. If it has `sources`, one or two, the part of its prompt that is not cached is fetched from
    /// them, not computed, and that may begin before it is admitted.
    void answer(JobId id, generation::Request request, std::size_t sources, Time arrived);

    /// Queues the reading of a prompt for another worker.
    void prefill(JobId id, Fetch wanted);

    /// Ends a job silently and frees its leases. Unknown ids are ignored, as in the next four.
    void cancel(JobId id);
    /// Ends one choice silently, if it has had a token.
    void stop_choice(JobId id, std::uint32_t choice);
    void release(JobId id, Range range);
    void deliver(JobId id, std::uint64_t fetch, Piece piece);
    /// The job keeps what has been delivered, and gets the rest from its other source or computes it.
    void fail_fetch(JobId id, std::uint64_t fetch, std::string reason);

    /// Throws away all KV, cached or in use, because some of it is not finite. Jobs compute theirs again.
    void wipe();

    /// Does a few bounded copies and one step of the model. False if there was nothing to do, which stays so until
    /// another call or wake_time().
    bool step();
    [[nodiscard]] Time wake_time() const { return leases_.next_expiry(); }

    [[nodiscard]] Load load() const;

private:
    using Jobs = std::list<Job>;
    using Waiting = std::multimap<Time, Job>;

    // Admission and departure.
    void enqueue(Job job, Range unread);
    void wait(Job job);
    bool admit();
    bool make_room_for(const Job& job, std::uint32_t cells);
    void seat(Job& job, std::uint32_t cells, const Job* sibling);
    void make_room_for_streams();
    void preempt(Jobs::iterator job);
    void vacate(Job& job);
    void end(Job& job);
    void abort(Job& job, Error error);

    // Getting a prompt's KV.
    void find_prompt(Job& job);
    void use_cache(Job& job, std::uint32_t usable);
    void fetch_rest(Job& job);
    void fetch_ahead();
    void hold_ahead(Piece& piece);
    void drop_ahead(const std::function<bool(const Job&)>& is_unwanted);
    void stop_intake(Job& job);
    Job* find_fetching(JobId id, std::uint64_t fetch);
    void give_up_fetch(Job& job, std::string reason);
    void forget_bare_pieces(Job& job);

    // The choices of one request.
    Job begin_choice(JobId id, const std::shared_ptr<Answer>& answer, std::vector<Token> prompt,
                     generation::Images images);
    bool follow_prompts();
    void branch(Job& job);
    [[nodiscard]] const Job* sibling_to_fork(const Job& job) const;
    void report(Job& job);

    // Copies in and out of the KV cache. Each does one piece if it can, and says whether it did.
    bool copy();
    bool load_piece(Job& job);
    bool offer_piece(Job& job);
    void begin_saving(Job& job) const;
    bool save_piece(Job& job);
    void keep(Job& job, Range range);

    // Steps of the model.
    bool compute();
    void read_tile(Job& job);
    void observe(const Work& work, Time start);
    bool sample(Job& job, std::size_t slice);
    bool score(Job& job, std::size_t slice, std::uint32_t position);
    void note_poison(Job& job);

    Capacity capacity_;
    generation::Runner& runner_;
    Outputs& outputs_;
    std::function<Time()> clock_;
    Pace pace_;
    SpeedMeter meter_;
    PrefixCache cache_;
    Leases leases_;

    std::uint64_t held_ahead_bytes_ = 0;  ///< Outlives the jobs, whose pieces give theirs back.
    Waiting waiting_;
    std::vector<Waiting::iterator> ahead_;  ///< Those that have an intake.
    Jobs admitted_;                         ///< In order of `due`.
    std::vector<generation::Sequence> free_sequences_;
    std::uint32_t reserved_ = 0;
    std::uint64_t fetches_ = 0;
};

}  // namespace baton::scheduling
