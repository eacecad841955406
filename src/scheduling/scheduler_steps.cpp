// A scheduler's steps of the model, and the tokens that come of them.

#include <algorithm>

#include "base/error.hpp"
#include "scheduling/scheduler.hpp"

namespace baton::scheduling {

Result<> Scheduler::warm_up() {
    const std::vector<Token> tokens(Speed::large_step_tokens);
    const auto try_step = [&](std::uint32_t count, const Work& work) {
        const generation::Slice slice{0, 0, std::span(tokens).first(count), work.outputs > 0};
        const Time start = clock_();
        auto ran = runner_.run({&slice, 1});
        observe(work, start);
        runner_.drop(0);
        return ran;
    };
    // The first round pays for paging the weights in and starting the libraries, so it is forgotten.
    for (int round = 0; round < 2; ++round) {
        meter_ = {};
        BATON_TRY(try_step(4, Work::reading({0, 4})));
        BATON_TRY(try_step(1, Work::decoding(1, 0)));
        BATON_TRY(try_step(Speed::large_step_tokens, Work::reading({0, Speed::large_step_tokens})));
    }
    return {};
}

void Scheduler::observe(const Work& work, Time start) {
    meter_.observe(work, seconds(clock_() - start));
    pace_.speed = meter_.speed();
}

bool Scheduler::compute() {
    const Batch batch = plan_batch(admitted_, pace_, capacity_.shape, clock_());
    if (batch.jobs.empty() && batch.tile_reader == nullptr) return false;
    outputs_.before_compute(batch.tile_reader == nullptr ? std::optional(pace_.speed.of(batch.work)) : std::nullopt);
    if (batch.tile_reader != nullptr) read_tile(*batch.tile_reader);
    if (batch.jobs.empty()) return true;
    const Time start = clock_();
    if (const auto ran = runner_.run(batch.slices); !ran) {
        for (Job* job : batch.jobs) abort(*job, ran.error());
        return true;
    }
    bool poisoned = false;
    for (std::size_t i = 0; i < batch.jobs.size(); ++i) {
        Job& job = *batch.jobs[i];
        const generation::Slice& slice = batch.slices[i];
        job.seat->present += static_cast<std::uint32_t>(slice.tokens.size());
        // Another choice of its request has just failed.
        if (job.seat->leaving) continue;
        if ((slice.wants_logits && !sample(job, i)) || (slice.wants_scores && !score(job, i, slice.position))) {
            note_poison(job);
            poisoned = true;
        }
    }
    observe(batch.work, start);
    if (!std::ranges::is_sorted(admitted_, {}, &Job::due)) {
        admitted_.sort([](const Job& a, const Job& b) { return a.due < b.due; });
    }
    if (poisoned) wipe();
    return true;
}

/// Its time is not observed, since it says nothing of the speed of text.
void Scheduler::read_tile(Job& job) {
    Job::Seat& seat = *job.seat;
    if (auto ran = runner_.run_tile(seat.sequence, seat.present); !ran) return abort(job, std::move(ran).error());
    seat.present = job.images.tile_from(seat.present)->end;
}

bool Scheduler::sample(Job& job, std::size_t slice) {
    auto token = job.sampler->next(runner_.logits(slice));
    if (!token) return false;
    job.was_poisoned = false;
    if (!std::exchange(job.started, true)) {
        // From now on it is ahead of all that come later, should it have to stand aside.
        job.due = std::min(job.due, clock_());
        report(job);
    }
    job.seat->streaming = true;
    job.tokens.push_back(token->token);
    token->choice = job.choice;
    if (token->finish) {
        token->others_go_on = --job.answer->unfinished > 0;
        end(job);
    }
    outputs_.on_event(job.id, std::move(*token));
    return true;
}

/// The slice begins at `position`. After a preemption, some of it may have been scored before.
bool Scheduler::score(Job& job, std::size_t slice, std::uint32_t position) {
    Answer& answer = *job.answer;
    for (std::uint32_t at = job.scored(); at < job.seat->present; ++at) {
        auto scored = runner_.score(slice, at - position, job.tokens[at + 1], answer.request.top_logprobs.value_or(0));
        if (!scored) return false;
        answer.scores.push_back(std::move(*scored));
        --answer.unscored;
        job.was_poisoned = false;
    }
    return true;
}

/// Its neighbours' cells may be to blame, or a prefill worker's, so it gets one more try with none of theirs.
void Scheduler::note_poison(Job& job) {
    job.may_fetch = false;
    if (job.report.transferred_tokens > 0 && !std::exchange(job.answer->distrusted, true)) {
        outputs_.distrust_source(job.id);
    }
    job.report.fallback = "the logits were not finite, so the KV cache was computed again";
    if (std::exchange(job.was_poisoned, true)) {
        abort(job, {Errc::internal, "the model's logits are not finite; its file may be damaged"});
    }
}

void Scheduler::wipe() {
    while (!admitted_.empty()) {
        admitted_.front().seat->saved.reset();
        preempt(admitted_.begin());
    }
    drop_ahead([](const Job&) { return true; });
    cache_.clear();
    runner_.wipe();
}

}  // namespace baton::scheduling
