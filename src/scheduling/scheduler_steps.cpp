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
    const Batch batch = plan_batch(admitted_, pace_, capacity_.shape.can_cut, clock_());
    if (batch.jobs.empty()) return false;
    outputs_.before_compute();
    const Time start = clock_();
    if (const auto ran = runner_.run(batch.slices); !ran) {
        for (Job* job : batch.jobs) end(*job, ran.error());
        return true;
    }
    bool poisoned = false;
    for (std::size_t i = 0; i < batch.jobs.size(); ++i) {
        batch.jobs[i]->seat->present += static_cast<std::uint32_t>(batch.slices[i].tokens.size());
        if (batch.slices[i].wants_logits && !sample(*batch.jobs[i], i)) poisoned = true;
    }
    observe(batch.work, start);
    if (!std::ranges::is_sorted(admitted_, {}, &Job::due)) {
        admitted_.sort([](const Job& a, const Job& b) { return a.due < b.due; });
    }
    if (poisoned) wipe();
    return true;
}

bool Scheduler::sample(Job& job, std::size_t slice) {
    auto token = job.sampler->next(runner_.logits(slice));
    if (!token) {
        // Its neighbours' cells may be to blame, or a prefill worker's, so it gets one more try with none of theirs.
        if (std::exchange(job.may_fetch, false) && job.report.transferred_tokens > 0) outputs_.distrust_source(job.id);
        job.report.fallback = "the logits were not finite, so the KV cache was computed again";
        if (std::exchange(job.was_poisoned, true)) {
            end(job, Error{Errc::internal, "the model's logits are not finite; its file may be damaged"});
        }
        return false;
    }
    job.was_poisoned = false;
    if (!std::exchange(job.started, true)) {
        // From now on it is ahead of all that come later, should it have to stand aside.
        job.due = std::min(job.due, clock_());
        job.report.cached_tokens = job.seat->cached;
        job.report.remote_prefill = job.report.transferred_tokens > 0;
        outputs_.on_event(job.id, job.report);
    }
    job.seat->streaming = true;
    job.tokens.push_back(token->token);
    if (token->finish) end(job);
    outputs_.on_event(job.id, std::move(*token));
    return true;
}

void Scheduler::wipe() {
    while (!admitted_.empty()) {
        admitted_.front().seat->saved.reset();
        preempt(admitted_.begin());
    }
    cache_.clear();
    runner_.wipe();
}

}  // namespace baton::scheduling
