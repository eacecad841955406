#include "scheduling/leases.hpp"

#include <algorithm>

namespace baton::scheduling {

Leases::Leases(std::span<std::byte> memory, std::size_t slot_count, Duration lifetime) : lifetime_(lifetime) {
    const std::size_t slot_bytes = memory.size() / slot_count;
    for (std::size_t i = 0; i < slot_count && slot_bytes > 0; ++i) {
        free_.push_back(memory.subspan(i * slot_bytes, slot_bytes));
    }
}

bool Leases::has_slot_for(JobId job) const {
    return !free_.empty() &&
           static_cast<std::size_t>(std::ranges::count(held_, job, &Lease::job)) < (free_.size() + held_.size()) / 2;
}

std::span<std::byte> Leases::grant(JobId job, Range range, Time now) {
    held_.push_back({job, range, now + lifetime_, free_.back()});
    free_.pop_back();
    return held_.back().slot;
}

void Leases::release(JobId job, Range range, Time now) {
    const auto found =
        std::ranges::find_if(held_, [&](const Lease& lease) { return lease.job == job && lease.range == range; });
    if (found == held_.end()) return;
    free_.push_back(found->slot);
    held_.erase(found);
    for (Lease& lease : held_) {
        if (lease.job == job) lease.expiry = now + lifetime_;
    }
}

void Leases::release_all(JobId job) {
    for (const Lease& lease : held_) {
        if (lease.job == job) free_.push_back(lease.slot);
    }
    std::erase_if(held_, [&](const Lease& lease) { return lease.job == job; });
}

std::optional<JobId> Leases::expired(Time now) const {
    const auto found = std::ranges::find_if(held_, [&](const Lease& lease) { return lease.expiry <= now; });
    if (found == held_.end()) return std::nullopt;
    return found->job;
}

Time Leases::next_expiry() const {
    return held_.empty() ? Time::max() : std::ranges::min(held_, {}, &Lease::expiry).expiry;
}

std::uint64_t Leases::tokens() const {
    std::uint64_t total = 0;
    for (const Lease& lease : held_) total += lease.range.size();
    return total;
}

}  // namespace baton::scheduling
