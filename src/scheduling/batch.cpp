#include "scheduling/batch.hpp"

namespace baton::scheduling {
namespace {

/// Each keeps a whole row of logits, which is a megabyte with a large vocabulary.
constexpr std::uint32_t scored_tokens_in_a_step = 64;

Work work_of_token(const Job& job) { return Work::decoding(1, job.seat->present); }

void add(Batch& batch, Job& job, std::uint32_t count, const Work& work) {
    const Job::Seat& seat = *job.seat;
    const bool decodes = seat.present == job.prompt_end();
    batch.jobs.push_back(&job);
    batch.slices.push_back({seat.sequence, seat.present, std::span(job.tokens).subspan(seat.present, count), decodes,
                            !decodes && work.outputs > 0});
    batch.has_streams |= decodes;
    batch.work = batch.work + work;
}

}  // namespace

Batch plan_batch(std::list<Job>& jobs, const Pace& pace, const generation::CacheShape& shape, Time now) {
    Batch batch;
    for (Job& job : jobs) {
        if (job.can_compute() && job.seat->streaming) add(batch, job, 1, work_of_token(job));
    }

    // The first job that does not fit ends the step, so that later ones cannot keep it out.
    std::uint32_t prompt_tokens = 0;
    std::uint32_t scored_tokens = 0;
    for (Job& job : jobs) {
        if (!job.can_compute() || job.seat->streaming) continue;
        Range unread{job.seat->present, job.prompt_end()};
        if (unread.size() == 0) {
            if (!job.answers() || job.leads() || job.only_scores()) continue;
            // Such state serves a repeat of the prompt only if it is saved before it moves on.
            if (!shape.can_cut && job.seat->has_unsaved()) continue;
            if (!batch.jobs.empty() && !pace.allows(batch.work + work_of_token(job), now - job.due)) break;
            add(batch, job, 1, work_of_token(job));
            continue;
        }
        // A sliding window has to be offered before it moves on.
        if (!shape.can_offer_late() && job.has_unoffered()) continue;
        if (const generation::Tile* tile = job.images.tile_from(unread.begin)) unread.end = tile->begin;
        if (unread.size() == 0) {
            if (prompt_tokens == 0) batch.tile_reader = &job;
            break;
        }
        Range chunk = pace.next_chunk(unread);
        const bool scores = chunk.end > job.scored();
        if (scores) {
            chunk.end = std::min(chunk.end, chunk.begin + scored_tokens_in_a_step);
            scored_tokens += chunk.size();
            if (scored_tokens > scored_tokens_in_a_step) break;
        }
        if (prompt_tokens + chunk.size() > pace.chunk_tokens) break;
        const std::uint32_t whole = chunk.size();
        if (batch.has_streams) chunk = pace.trim(chunk, batch.work, now - job.due, scores);
        if (chunk.size() > 0) add(batch, job, chunk.size(), Work::reading(chunk, scores));
        if (chunk.size() < whole) break;
        prompt_tokens += whole;
    }
    return batch;
}

}  // namespace baton::scheduling
