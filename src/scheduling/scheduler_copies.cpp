// A scheduler's copies of KV: in from the prefix cache or a prefill worker, and out to them.

#include <algorithm>
#include <utility>

#include "scheduling/scheduler.hpp"

namespace baton::scheduling {
namespace {

using namespace std::chrono_literals;

/// No further piece is begun between two steps after this long, since streams wait meanwhile.
constexpr Duration copy_budget = 2ms;
/// With no streams, only cancels and new arrivals wait.
constexpr Duration idle_copy_budget = 100ms;

Range first_piece(const Job& job, Range range, const Capacity& capacity) {
    return {range.begin, job.images.piece_end(range.begin, std::min(range.end, range.begin + capacity.piece_tokens))};
}

}  // namespace

bool Scheduler::copy() {
    const Time start = clock_();
    const bool has_streams =
        std::ranges::any_of(admitted_, [](const Job& job) { return job.seat->streaming && !job.seat->leaving; });
    const Duration budget = has_streams ? copy_budget : idle_copy_budget;
    bool copied = false;
    const auto repeat = [&](bool (Scheduler::*copy_one)(Job&)) {
        for (Job& job : admitted_) {
            while ((!copied || clock_() - start < budget) && (this->*copy_one)(job)) copied = true;
        }
    };
    repeat(&Scheduler::offer_piece);
    repeat(&Scheduler::load_piece);
    repeat(&Scheduler::save_piece);

    const auto departed = admitted_.remove_if([this](Job& job) {
        if (!job.seat->leaving || job.seat->has_unsaved()) return false;
        vacate(job);
        return true;
    });
    return copied || departed > 0;
}

bool Scheduler::load_piece(Job& job) {
    Job::Seat& seat = *job.seat;
    Job::Intake& intake = *job.intake;
    if (intake.arriving.empty()) return false;
    // State that cannot be cut is saved up to its head, so a backlog would be one long copy.
    if (!capacity_.shape.can_cut && seat.unsaved() >= capacity_.piece_tokens) return false;
    const Piece piece = std::move(intake.arriving.front());
    intake.arriving.pop_front();
    if (auto loaded = runner_.load(seat.sequence, piece.range, piece.keep_end, piece.bytes); !loaded) {
        intake.arriving.clear();
        intake.cached = std::min(intake.cached, seat.present);
        give_up_fetch(job, std::move(loaded.error().message));
        return true;
    }
    seat.present = piece.keep_end;
    seat.bare = capacity_.shape.is_bare(piece.range, piece.bytes.size());
    if (seat.present > intake.cached) {
        job.report.transferred_tokens += piece.range.size();
        job.report.transferred_bytes += piece.bytes.size();
    }
    return true;
}

bool Scheduler::offer_piece(Job& job) {
    if (!job.has_unoffered() || !leases_.has_slot_for(job.id)) return false;
    const Range range = first_piece(job, {job.offered, job.seat->present}, capacity_);
    const std::span<std::byte> slot = leases_.grant(job.id, range, clock_());
    // Recurrent state is sent once, at the end.
    const bool bare = capacity_.shape.state_bytes > 0 && range.end < job.prompt_end();
    const auto bytes =
        bare ? runner_.save_bare(job.seat->sequence, range, slot) : runner_.save(job.seat->sequence, range, slot);
    if (!bytes) {
        abort(job, bytes.error());
        return true;
    }
    job.offered = range.end;
    outputs_.offer(job.id, range, slot.first(*bytes));
    if (job.offered == job.prompt_end()) end(job);
    return true;
}

void Scheduler::begin_saving(Job& job) const {
    // What it took from the cache may have been dropped from there while it waited.
    if (capacity_.prefix_cache_bytes > 0) job.seat->saved = cache_.match(job.scope, job.first(job.intake->cached));
}

bool Scheduler::save_piece(Job& job) {
    Job::Seat& seat = *job.seat;
    if (!seat.has_unsaved()) return false;
    // A prompt is saved as soon as it is whole, for requests that share it and come while this one is answered.
    const bool prompt_is_whole = !seat.streaming && seat.present == job.prompt_end();
    if (!seat.leaving && !prompt_is_whole && seat.unsaved() < capacity_.piece_tokens) return false;

    Range range{cache_.match(job.scope, job.first(seat.present)), seat.present};
    if (!seat.set_aside.empty() && seat.set_aside.front().range.begin != range.begin) {
        // They no longer continue what is cached.
        seat.saved = seat.set_aside.front().range.begin;
        seat.set_aside.clear();
    }
    if (!seat.set_aside.empty()) range.begin = *seat.saved;
    // What it saved is gone already, so the cache is too small for it. Or its state will never come. Or its
    // image begins as another does.
    if (range.begin < *seat.saved || (seat.bare && seat.leaving) ||
        job.images.edge_before(range.begin) != range.begin) {
        seat.saved.reset();
        return true;
    }
    if (capacity_.shape.can_cut || seat.bare) range = first_piece(job, range, capacity_);
    seat.saved = range.end;
    if (range.size() > 0) keep(job, range);
    return true;
}

void Scheduler::keep(Job& job, Range range) {
    Job::Seat& seat = *job.seat;
    const std::size_t room = capacity_.shape.bytes_for(range.size()) - (seat.bare ? capacity_.shape.state_bytes : 0);
    const auto memory = std::make_shared_for_overwrite<std::byte[]>(room);
    // A sequence that has no state is saved without.
    const auto bytes = runner_.save(seat.sequence, range, {memory.get(), room});
    if (!bytes) {
        seat.saved.reset();
    } else if (seat.bare) {
        seat.set_aside.push_back({range, range.end, {memory.get(), *bytes}, memory});
    } else {
        std::size_t cost = room;
        for (const Piece& piece : seat.set_aside) cost += piece.bytes.size();
        cache_.insert(job.scope, job.first(range.end), cost, {memory.get(), *bytes}, memory,
                      std::exchange(seat.set_aside, {}));
    }
}

}  // namespace baton::scheduling
