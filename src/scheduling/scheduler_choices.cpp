// A scheduler's requests with several choices, or with none.
//
// Only the first choice has a job until the prompt is read. Then the next one joins the queue, in the same place, and
// so on. A choice that is admitted while another has the prompt shares its cells, and any other finds the prompt as a
// new request would. So no choice ever holds a seat while it waits for one. What a lost worker had written of a
// choice is read after the prompt, as it would be after a preemption.

#include <algorithm>
#include <utility>

#include "scheduling/scheduler.hpp"

namespace baton::scheduling {

Job Scheduler::begin_choice(JobId id, const std::shared_ptr<Answer>& answer, std::vector<Token> prompt,
                            generation::Images images) {
    generation::Request& request = answer->request;
    Job job{.id = id,
            .scope = request.cache_scope,
            .tokens = std::move(prompt),
            .images = std::move(images),
            .answer = answer,
            .choice = answer->jobs,
            .turn = answer->jobs++};
    job.final_length = job.prompt_end() + std::max(request.max_tokens, 1U);
    if (!request.begun.empty()) {
        job.choice = request.begun[job.turn].choice;
        job.begun = std::move(request.begun[job.turn].tokens);
    }
    request.sampling.seed = answer->seed + job.choice;
    job.sampler = runner_.make_sampler(request);
    job.sampler->resume(job.begun);
    if (!job.leads()) job.take_up_begun();
    return job;
}

/// Does what comes between reading a prompt and its last token.
bool Scheduler::follow_prompts() {
    bool worked = false;
    for (Job& job : admitted_) {
        if (!job.can_compute() || job.seat->present < job.prompt_end()) continue;
        if (job.answers() && !job.answer->prompt_present) job.answer->prompt_present = clock_();
        if (job.only_scores()) {
            report(job);
            end(job);
            worked = true;
        } else if (job.leads() && !job.seat->has_unsaved()) {
            branch(job);
            worked = true;
        }
    }
    return worked;
}

void Scheduler::branch(Job& job) {
    if (!job.seat->trunk) job.seat->trunk = std::make_shared<const std::uint32_t>(job.prompt_end());
    // A request has one hand-off at a time, which ends with the first token of any choice.
    job.may_fetch = false;
    Job next = begin_choice(job.id, job.answer, job.tokens, job.images);
    next.due = job.due;
    next.report = job.report;
    wait(std::move(next));
    job.take_up_begun();
}

const Job* Scheduler::sibling_to_fork(const Job& job) const {
    if (job.started) return nullptr;
    const auto found = std::ranges::find_if(admitted_, [&](const Job& other) {
        const Job::Seat& seat = *other.seat;
        return other.id == job.id && seat.trunk && (capacity_.shape.can_cut || seat.present == *seat.trunk);
    });
    return found == admitted_.end() ? nullptr : &*found;
}

void Scheduler::report(Job& job) {
    if (std::exchange(job.answer->reported, true)) return;
    generation::Started started = job.report;
    started.cached_tokens = job.intake->cached;
    started.remote_prefill = started.transferred_tokens > 0;
    started.prompt_scores = std::move(job.answer->scores);
    started.ends = job.only_scores();
    const Answer& answer = *job.answer;
    const Time admitted = answer.admitted.value_or(answer.arrived);
    started.phases = {.admitted = seconds(admitted - answer.arrived),
                      .prompt_present = seconds(answer.prompt_present.value_or(admitted) - answer.arrived),
                      .first_token = seconds(clock_() - answer.arrived)};
    outputs_.on_event(job.id, std::move(started));
}

void Scheduler::stop_choice(JobId id, std::uint32_t choice) {
    const auto is_it = [&](const Job& job) { return job.id == id && job.choice == choice && job.started; };
    const auto seated = std::ranges::find_if(admitted_, is_it);
    if (seated != admitted_.end() && !seated->seat->leaving) {
        --seated->answer->unfinished;
        end(*seated);
    }
    const auto waiting = std::ranges::find_if(waiting_, [&](const auto& entry) { return is_it(entry.second); });
    if (waiting != waiting_.end()) {
        --waiting->second.answer->unfinished;
        waiting_.erase(waiting);
    }
}

}  // namespace baton::scheduling
