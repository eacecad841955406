// A scheduler's steps of the model, and the tokens that come of them.

#include "base/error.hpp"
#include "scheduling/scheduler.hpp"

namespace baton::scheduling {

Result<> Scheduler::warm_up() {
    const std::vector<Token> tokens(Speed::large_step_tokens);
    const auto try_step = [&](std::uint32_t count, const Work& work) {
        const generation::Slice slice{0, 0, std::span(tokens).first(count), work.outputs > 0};
        auto ran = run({&slice, 1}, work);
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

Result<> Scheduler::run(std::span<const generation::Slice> slices, const Work& work) {
    const Time start = clock_();
    BATON_TRY(runner_.run(slices));
    meter_.observe(work, seconds(clock_() - start));
    pace_.speed = meter_.speed();
    return {};
}

bool Scheduler::compute() {
    const Batch batch = plan_batch(admitted_, pace_, capacity_.shape.can_cut);
    if (batch.jobs.empty()) return false;
    outputs_.before_compute();
    if (const auto ran = run(batch.slices, batch.work); !ran) {
        for (Job* job : batch.jobs) end(*job, ran.error());
        return true;
    }
    bool poisoned = false;
    for (std::size_t i = 0; i < batch.jobs.size(); ++i) {
        batch.jobs[i]->seat->present += static_cast<std::uint32_t>(batch.slices[i].tokens.size());
        if (batch.slices[i].wants_logits && !sample(*batch.jobs[i], i)) poisoned = true;
    }
    if (poisoned) recover_from_poison();
    return true;
}

bool Scheduler::sample(Job& job, std::size_t slice) {
    auto token = job.sampler->next(runner_.logits(slice));
    if (!token) {
        // Its neighbours' cells may be to blame, or a prefill worker's, so it gets one more try with none of theirs.
        job.may_fetch = false;
        job.report.fallback = "the logits were not finite, so the KV cache was computed again";
        if (std::exchange(job.was_poisoned, true)) {
            end(job, Error{Errc::internal, "the model's logits are not finite; its file may be damaged"});
        }
        return false;
    }
    if (!std::exchange(job.started, true)) {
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

void Scheduler::recover_from_poison() {
    while (!admitted_.empty()) {
        admitted_.front().seat->saved.reset();
        preempt(admitted_.begin());
    }
    cache_.clear();
    runner_.wipe();
}

}  // namespace baton::scheduling
