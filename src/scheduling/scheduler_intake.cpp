// How a scheduler's jobs come by their prompts' KV: from the prefix cache, and the rest from a prefill worker.
//
// The jobs that are next in line fetch theirs into host memory while they wait. Otherwise a seat would stand empty for
// as long as a prefill takes, and the prefill worker would have nothing to do while every seat streams.

#include <algorithm>
#include <ranges>
#include <utility>

#include "scheduling/scheduler.hpp"

namespace baton::scheduling {

void Scheduler::find_prompt(Job& job) {
    job.intake.emplace(Job::Intake{});
    // A sliding window can only be offered as it is computed.
    use_cache(job, job.answers() || capacity_.shape.can_offer_late() ? job.scored() : job.offered);
    if (!job.started) job.report = {.fallback = job.report.fallback};
    fetch_rest(job);
}

void Scheduler::use_cache(Job& job, std::uint32_t usable) {
    // The first tokens of two images can be the same by chance.
    if (!job.images.all().empty()) usable = job.images.edge_before(cache_.match(job.scope, job.first(usable)));
    job.intake->arriving.append_range(cache_.use(job.scope, job.first(usable)));
    job.intake->cached = job.promised();
}

void Scheduler::fetch_rest(Job& job) {
    if (!job.may_fetch || job.intake->fetch != 0 || job.promised() >= job.prompt_end()) return;
    job.intake->fetch = ++fetches_;
    outputs_.start_fetch(job.id, job.intake->fetch,
                         {job.scope,
                          {std::from_range, job.first(job.prompt_end())},
                          job.promised(),
                          seconds(job.due - clock_()),
                          {std::from_range, job.images.all()},
                          job.answer->request.id});
}

void Scheduler::fetch_ahead() {
    if (waiting_.empty()) return;
    // Hand-offs to seats count too: while those keep the prefill workers busy, more would only queue there.
    std::size_t jobs = 0;
    std::uint64_t bytes = 0;
    const auto count = [&](const Job& job) {
        bytes += capacity_.bytes_to_send(job.prompt_end());
        return ++jobs <= capacity_.parallel && bytes <= capacity_.ahead_bytes;
    };
    for (const Job& job : admitted_) {
        if (job.intake->fetch != 0 || !job.intake->arriving.empty()) count(job);
    }
    for (const auto entry : ahead_) count(entry->second);

    for (const auto entry : std::views::iota(waiting_.begin(), waiting_.end()) | std::views::take(capacity_.parallel)) {
        Job& job = entry->second;
        if (job.intake || !job.may_fetch || job.started) continue;
        if (!count(job)) return;
        ahead_.push_back(entry);
        find_prompt(job);
        job.intake->ahead = true;
    }
}

/// It may wait here for longer than a lease lasts, so it gives up its lease for a share of host memory. With none left,
/// as when a prefill worker cuts more pieces than were counted on, the lease holds that worker back.
void Scheduler::hold_ahead(Piece& piece) {
    const std::size_t bytes = piece.bytes.size();
    if (held_ahead_bytes_ + bytes > capacity_.ahead_bytes) return;
    held_ahead_bytes_ += bytes;
    piece.lease = {nullptr, [this, bytes](const void*) { held_ahead_bytes_ -= bytes; }};
}

void Scheduler::drop_ahead(const std::function<bool(const Job&)>& is_unwanted) {
    std::erase_if(ahead_, [&](Waiting::iterator entry) {
        Job& job = entry->second;
        if (!is_unwanted(job)) return false;
        stop_intake(job);
        job.intake.reset();
        return true;
    });
}

void Scheduler::stop_intake(Job& job) {
    if (std::exchange(job.intake->fetch, 0) != 0) outputs_.stop_fetch(job.id);
    job.intake->arriving.clear();
}

Job* Scheduler::find_fetching(JobId id, std::uint64_t fetch) {
    const auto is_it = [&](const Job& job) { return job.id == id && job.intake->fetch == fetch; };
    if (const auto seated = std::ranges::find_if(admitted_, is_it); seated != admitted_.end()) return &*seated;
    const auto ahead = std::ranges::find_if(ahead_, [&](Waiting::iterator entry) { return is_it(entry->second); });
    return ahead == ahead_.end() ? nullptr : &(*ahead)->second;
}

void Scheduler::deliver(JobId id, std::uint64_t fetch, Piece piece) {
    Job* job = find_fetching(id, fetch);
    if (job == nullptr) return;
    const Range range = piece.range;
    if (range.begin != job->promised() || range.end <= range.begin || range.end > job->prompt_end() ||
        job->images.edge_before(range.end) != range.end) {
        give_up_fetch(
            *job, std::format("positions {} to {} came where {} was next", range.begin, range.end, job->promised()));
        return;
    }
    if (range.end == job->prompt_end() && capacity_.shape.is_bare(range, piece.bytes.size())) {
        give_up_fetch(*job, "the last chunk came without the recurrent state");
        return;
    }
    if (job->intake->ahead) hold_ahead(piece);
    job->intake->arriving.emplace_back(std::move(piece)).keep_end = range.end;
    if (range.end < job->prompt_end()) return;
    job->intake->fetch = 0;
    // Any other hand-off stays open until its last piece is loaded and released.
    if (job->intake->ahead) outputs_.stop_fetch(id);
}

void Scheduler::fail_fetch(JobId id, std::uint64_t fetch, std::string reason) {
    if (Job* job = find_fetching(id, fetch)) give_up_fetch(*job, std::move(reason));
}

void Scheduler::give_up_fetch(Job& job, std::string reason) {
    job.report.fallback = std::move(reason);
    outputs_.stop_fetch(job.id);
    job.intake->fetch = 0;
    forget_bare_pieces(job);
    // Its last prefill worker may only be busy, and have time by when the job has a seat.
    if (!job.seat && !job.has_spare) return;
    job.may_fetch &= std::exchange(job.has_spare, false);
    if (job.may_fetch) outputs_.change_source(job.id);
    fetch_rest(job);
}

/// Without the state that was to follow them, the chunks that came are of no use.
void Scheduler::forget_bare_pieces(Job& job) {
    if (capacity_.shape.state_bytes == 0) return;
    if (!job.seat) {
        std::erase_if(job.intake->arriving, [&](const Piece& piece) { return piece.keep_end > job.intake->cached; });
        return;
    }
    Job::Seat& seat = *job.seat;
    if (!seat.bare && job.promised() == job.intake->cached) return;
    runner_.drop(seat.sequence);
    runner_.expect_images(seat.sequence, job.images);
    seat.present = 0;
    seat.bare = false;
    seat.set_aside.clear();
    job.intake->arriving.clear();
    job.report = {.fallback = job.report.fallback};
    use_cache(job, job.intake->cached);
    begin_saving(job);
}

}  // namespace baton::scheduling
