#include "transfer/cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "transfer/memory/span_data.hpp"

namespace baton::transfer::cuda {
namespace {

static_assert(max_origins == max_regular_runs);

/// Small enough to share the work out evenly.
constexpr unsigned max_unit_bytes = 16 << 10;

/// Of the multiprocessors, for each of the two kernels that may be running. The rest are left to the model.
constexpr unsigned share_of_device = 5;

/// A copy engine takes microseconds to start, in which the kernel moves about this much.
constexpr std::size_t large_bytes(Copy kind) { return kind == Copy::staging ? 256 << 10 : 16 << 20; }

unsigned lanes_for(std::size_t unit_bytes) {
    return std::bit_floor(std::clamp<std::size_t>(unit_bytes / (std::size_t{16} * loads_in_flight), 2, 32));
}

template <class T>
T* take(std::byte*& room, std::size_t count) {
    return reinterpret_cast<T*>(std::exchange(room, room + count * sizeof(T)));
}

BlockSide side_of(const BlockList& list, Origin* origins, unsigned* indices) {
    std::ranges::transform(list.runs, origins, [](const BlockList::Run& run) {
        return Origin{reinterpret_cast<Address>(run.start), run.blocks};
    });
    std::ranges::copy(list.indices, indices);
    return {.origins = origins,
            .indices = indices,
            .stride = list.shape.stride,
            .piece_stride = list.shape.piece_stride,
            .origin_count = static_cast<unsigned>(list.runs.size()),
            .run_blocks = static_cast<unsigned>(list.shape.count),
            .length = static_cast<unsigned>(list.shape.length)};
}

}  // namespace

std::size_t room_for(const IoList& to, const IoList& from) {
    return (to.pieces().size() + from.pieces().size() + to.bytes() / max_unit_bytes) * sizeof(Unit);
}

Job plan(const IoList& to, const IoList& from, Copy kind, std::byte* room, std::vector<LargeCopy>& large) {
    Unit* const units = reinterpret_cast<Unit*>(room);
    unsigned count = 0;
    std::size_t unit_bytes = 0;
    auto next_source = from.pieces().begin();
    iovec source{};
    for (iovec target : to.pieces()) {
        while (target.iov_len > 0) {
            if (source.iov_len == 0) source = *next_source++;
            const auto to_address = reinterpret_cast<Address>(target.iov_base);
            const auto from_address = reinterpret_cast<Address>(source.iov_base);
            std::size_t bytes = std::min(target.iov_len, source.iov_len);
            if (bytes >= large_bytes(kind)) {
                large.push_back({to_address, from_address, bytes});
            } else {
                bytes = std::min<std::size_t>(bytes, max_unit_bytes);
                units[count++] = {to_address, from_address, static_cast<unsigned>(bytes)};
                unit_bytes += bytes;
            }
            for (iovec* side : {&target, &source}) {
                *side = {static_cast<char*>(side->iov_base) + bytes, side->iov_len - bytes};
            }
        }
    }
    return {.list = units, .units = count, .lanes = lanes_for(unit_bytes / std::max(count, 1U))};
}

std::size_t room_for(const BlockList& to, const BlockList& from) {
    return (to.runs.size() + from.runs.size()) * sizeof(Origin) + 2 * to.indices.size_bytes();
}

Job plan(const BlockList& to, const BlockList& from, std::byte* room) {
    auto* origins = take<Origin>(room, to.runs.size() + from.runs.size());
    auto* indices = take<unsigned>(room, 2 * to.indices.size());
    Job job{.to = side_of(to, origins, indices),
            .from = side_of(from, origins + to.runs.size(), indices + to.indices.size())};
    job.stretch_bytes = std::gcd(job.to.length, job.from.length);
    job.unit_bytes = std::min(job.stretch_bytes, max_unit_bytes);
    job.stretch_units = (job.stretch_bytes + job.unit_bytes - 1) / job.unit_bytes;
    job.block_units = to.shape.block_bytes() / job.stretch_bytes * job.stretch_units;
    job.units = to.indices.size() * job.block_units;
    job.lanes = lanes_for(job.unit_bytes);
    return job;
}

unsigned blocks_for(const Job& job, unsigned multiprocessors) {
    const unsigned units_at_once = block_threads / job.lanes;
    return std::min((job.units + units_at_once - 1) / units_at_once, std::max(multiprocessors / share_of_device, 1U));
}

}  // namespace baton::transfer::cuda
