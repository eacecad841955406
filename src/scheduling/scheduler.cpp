// A scheduler's jobs: how they arrive, are admitted, are preempted and leave.

#include "scheduling/scheduler.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace baton::scheduling {
namespace {

/// Room that an answer gets beyond its prompt on admission. Reserving all of max_tokens would leave most of the cache
/// empty; reserving none would preempt a job as soon as it began.
constexpr std::uint32_t headroom_tokens = 128;

}  // namespace

Scheduler::Scheduler(const Capacity& capacity, generation::Runner& runner, Outputs& outputs,
                     std::span<std::byte> offers, std::function<Time()> clock)
    : capacity_(capacity),
      runner_(runner),
      outputs_(outputs),
      clock_(std::move(clock)),
      pace_{capacity.chunk_tokens, capacity.gap_budget_seconds, {}},
      cache_(capacity.prefix_cache_bytes, capacity.shape.can_cut),
      leases_(offers, capacity.offer_slots(), from_seconds(capacity.lease_seconds)),
      free_sequences_(capacity.parallel) {
    std::iota(free_sequences_.rbegin(), free_sequences_.rend(), 0);
}

void Scheduler::answer(JobId id, generation::Request request, std::size_t sources, Time arrived) {
    const std::uint64_t length = request.prompt.size() + std::uint64_t{request.max_tokens};
    if (request.prompt.empty() || length > capacity_.context_tokens) {
        outputs_.on_event(id, fail(Errc::invalid_argument,
                                   "a prompt of {} tokens and an answer of {} do not fit this worker's context of {}",
                                   request.prompt.size(), request.max_tokens, capacity_.context_tokens)
                                  .error());
        return;
    }
    if (request.choices == 0 || request.choices > generation::max_choices ||
        (request.max_tokens == 0 && !request.score_prompt)) {
        outputs_.on_event(id, fail(Errc::invalid_argument, "it cannot write {} choices of {} tokens", request.choices,
                                   request.max_tokens)
                                  .error());
        return;
    }
    const auto is_over = [&](const generation::Begun& begun) { return begun.tokens.size() >= request.max_tokens; };
    if (!request.begun.empty() && (request.begun.size() != request.choices || request.score_prompt ||
                                   std::ranges::any_of(request.begun, is_over))) {
        outputs_.on_event(id, Error{Errc::invalid_argument, "the choices to go on with do not fit the request"});
        return;
    }
    std::vector<Token> prompt = request.prompt;
    std::erase_if(request.prompt, [](Token token) { return token < 0; });
    generation::Images images(std::exchange(request.images, {}));
    const auto answer = std::make_shared<Answer>(std::move(request), arrived);
    Job job = begin_choice(id, answer, std::move(prompt), std::move(images));
    // A KV cache holds no logits.
    if (answer->request.score_prompt) answer->unscored = job.prompt_end();
    job.may_fetch = sources > 0 && !answer->request.score_prompt;
    job.has_spare = sources > 1;
    const Range unread{cache_.match(job.scope, job.first(job.scored())), job.prompt_end()};
    enqueue(std::move(job), unread);
}

void Scheduler::prefill(JobId id, Fetch wanted) {
    auto& [scope, tokens, from, due_in_seconds, files, request_id] = wanted;
    const generation::Images images(std::move(files));
    if (from >= tokens.size() || images.edge_before(from) != from || tokens.size() > capacity_.context_tokens) {
        outputs_.on_event(id, fail(Errc::invalid_argument, "positions {} to {} do not fit its context of {} tokens",
                                   from, tokens.size(), capacity_.context_tokens)
                                  .error());
        return;
    }
    Job job{.id = id, .scope = std::move(scope), .tokens = std::move(tokens), .images = images, .offered = from};
    job.final_length = job.prompt_end();
    job.due = clock_() + from_seconds(due_in_seconds);
    const Range unread{cache_.match(job.scope, job.tokens), job.prompt_end()};
    enqueue(std::move(job), unread);
}

void Scheduler::enqueue(Job job, Range unread) {
    job.due = std::min(job.due, pace_.due(clock_(), unread));
    wait(std::move(job));
}

void Scheduler::wait(Job job) {
    const Time due = job.due;
    waiting_.emplace(due, std::move(job));
}

bool Scheduler::admit() {
    bool admitted = false;
    // Strictly in order: a job that does not fit is not passed, or a large one could wait for ever.
    while (!waiting_.empty()) {
        Job& next = waiting_.begin()->second;
        const auto cells =
            std::min<std::uint32_t>(next.tokens.size() + next.begun.size() + headroom_tokens, next.final_length);
        const Job* sibling = sibling_to_fork(next);
        if (!make_room_for(next, cells - (sibling != nullptr ? *sibling->seat->trunk : 0))) break;
        std::erase(ahead_, waiting_.begin());
        const auto place = std::ranges::upper_bound(admitted_, next.due, {}, &Job::due);
        Job& job = *admitted_.insert(place, std::move(next));
        waiting_.erase(waiting_.begin());
        seat(job, cells, sibling);
        admitted = true;
    }
    return admitted;
}

/// Long prompts that are still being read give way to one that is due sooner, if that is enough.
bool Scheduler::make_room_for(const Job& job, std::uint32_t cells) {
    std::vector<Jobs::iterator> victims;
    std::uint32_t reserved = reserved_;
    for (auto other = admitted_.end();
         reserved + cells > capacity_.kv_tokens || free_sequences_.size() + victims.size() == 0;) {
        if (other == admitted_.begin() || (--other)->due <= job.due) return false;
        if (other->started || other->seat->leaving || other->id == job.id) continue;
        victims.push_back(other);
        reserved -= other->seat->own_cells();
    }
    for (const auto victim : victims) preempt(victim);
    return true;
}

void Scheduler::seat(Job& job, std::uint32_t cells, const Job* sibling) {
    Job::Seat& seat = job.seat.emplace(Job::Seat{});
    seat.sequence = free_sequences_.back();
    free_sequences_.pop_back();
    seat.reserved = cells;
    if (sibling != nullptr) seat.trunk = sibling->seat->trunk;
    reserved_ += seat.own_cells();
    if (job.answers() && !job.answer->admitted) job.answer->admitted = clock_();
    runner_.expect_images(seat.sequence, job.images);
    if (sibling == nullptr) {
        if (job.intake) {
            fetch_rest(job);
        } else {
            find_prompt(job);
        }
        return begin_saving(job);
    }

    runner_.fork(sibling->seat->sequence, seat.sequence, *seat.trunk);
    seat.present = *seat.trunk;
    job.intake = Job::Intake{.cached = sibling->intake->cached};
    if (sibling->seat->saved) seat.saved = seat.present;
    job.report = sibling->report;
    if (job.leads()) branch(job);
}

void Scheduler::make_room_for_streams() {
    for (auto job = admitted_.begin(); job != admitted_.end(); ++job) {
        if (job->seat->leaving || job->seat->reserved >= job->tokens.size()) continue;
        // A stream gives way only to one that is due sooner, and one fits alone, so something always finishes.
        while (reserved_ == capacity_.kv_tokens) {
            // The last of those that lose least: jobs that are over, then those that have not begun to stream.
            const auto loss = [](const Job& other) { return other.seat->leaving ? 0 : other.started ? 2 : 1; };
            const auto victim =
                std::prev(std::ranges::min_element(admitted_.rbegin(), admitted_.rend(), {}, loss).base());
            const bool is_this_job = victim == job;
            preempt(victim);
            if (is_this_job) return;
        }
        ++job->seat->reserved;
        ++reserved_;
    }
}

void Scheduler::preempt(Jobs::iterator job) {
    const bool resumes = !std::exchange(job->seat->leaving, true);
    // Most of it is saved already. With the rest, resuming is only a copy.
    if (resumes) save_piece(*job);
    vacate(*job);
    if (resumes) wait(std::move(*job));
    admitted_.erase(job);
}

void Scheduler::vacate(Job& job) {
    stop_intake(job);
    job.intake.reset();
    runner_.drop(job.seat->sequence);
    free_sequences_.push_back(job.seat->sequence);
    reserved_ -= job.seat->own_cells();
    job.seat.reset();
}

void Scheduler::end(Job& job) {
    stop_intake(job);
    job.seat->leaving = true;
}

/// Ends the whole request, and keeps none of this job's KV.
void Scheduler::abort(Job& job, Error error) {
    job.seat->saved.reset();
    if (job.seat->leaving) return;
    cancel(job.id);
    outputs_.on_event(job.id, std::move(error));
}

void Scheduler::cancel(JobId id) {
    leases_.release_all(id);
    for (Job& job : admitted_) {
        if (job.id == id) end(job);
    }
    drop_ahead([id](const Job& job) { return job.id == id; });
    std::erase_if(waiting_, [id](const auto& entry) { return entry.second.id == id; });
}

void Scheduler::release(JobId id, Range range) { leases_.release(id, range, clock_()); }

bool Scheduler::step() {
    while (const auto job = leases_.expired(clock_())) {
        cancel(*job);
        outputs_.on_event(*job,
                          fail(Errc::timed_out, "a chunk was not collected in {} s", capacity_.lease_seconds).error());
    }
    // Copies come first: a job that has just ended must be in the cache before its next turn looks there.
    bool worked = copy();
    worked |= follow_prompts();
    make_room_for_streams();
    if (admit()) {
        copy();
        worked = true;
    }
    fetch_ahead();
    return compute() || worked;
}

Load Scheduler::load() const {
    std::uint64_t in_use = reserved_ + leases_.tokens();
    for (const auto entry : ahead_) in_use += entry->second.promised();
    return {static_cast<std::uint32_t>(waiting_.size() + admitted_.size()), in_use, cache_.tokens(), pace_.speed,
            static_cast<std::uint32_t>(waiting_.size())};
}

}  // namespace baton::scheduling
