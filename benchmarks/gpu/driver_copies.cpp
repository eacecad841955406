#include "driver_copies.hpp"

namespace baton::perf {

using namespace transfer::cuda;

Result<DriverCopies> DriverCopies::create(std::span<std::byte> source) {
    BATON_LET(card, Card::open(0));
    BATON_LET(memory, card->allocate(source.size()));
    DriverCopies made;
    made.context_ = card->context();
    made.source_ = address_of(source.data());
    made.target_ = address_of(memory.start.get());
    made.memory_ = std::move(memory);
    const Current current(made.context_);
    BATON_CUDA(cuStreamCreateWithPriority(&made.stream_, CU_STREAM_NON_BLOCKING, 0), "create a stream");
    return made;
}

Result<Duration> DriverCopies::timed(const std::function<Result<>()>& start) const {
    const Current current(context_);
    const Time began = Clock::now();
    BATON_TRY(start());
    CUresult state = CUDA_ERROR_NOT_READY;
    while (state == CUDA_ERROR_NOT_READY) state = api().cuStreamQuery(stream_);
    const Duration time = Clock::now() - began;
    return api().checked(state, "copy").transform([time] { return time; });
}

Result<Duration> DriverCopies::contiguous(const Layout& layout) const {
    return timed(
        [&] { return api().checked(api().cuMemcpyAsync(target_, source_, layout.transfer_bytes(), stream_), "copy"); });
}

Result<Duration> DriverCopies::one_by_one(const Layout& layout, const Slots& to, const Slots& from) const {
    const auto copy = reinterpret_cast<decltype(&cuMemcpyDtoDAsync)>(api().find("cuMemcpyDtoDAsync_v2"));
    return timed([&]() -> Result<> {
        for (std::size_t i = 0; i < to.size(); ++i) {
            const CUresult queued =
                copy(target_ + layout.offset(to[i]), source_ + layout.offset(from[i]), layout.block_bytes, stream_);
            BATON_TRY(api().checked(queued, "copy"));
        }
        return {};
    });
}

Result<Duration> DriverCopies::batched(const Layout& layout, const Slots& to, const Slots& from) const {
    // The form that drivers have had since CUDA 12.8, whatever the header.
    using Batch = CUresult (*)(CUdeviceptr*, CUdeviceptr*, std::size_t*, std::size_t, CUmemcpyAttributes*, std::size_t*,
                               std::size_t, std::size_t*, CUstream);
    const auto copy = reinterpret_cast<Batch>(api().find("cuMemcpyBatchAsync"));
    if (copy == nullptr) return fail(Errc::unavailable, "this benchmark needs a driver for CUDA 12.8 or later");
    std::vector<CUdeviceptr> targets;
    std::vector<CUdeviceptr> sources;
    for (const std::uint32_t slot : to) targets.push_back(target_ + layout.offset(slot));
    for (const std::uint32_t slot : from) sources.push_back(source_ + layout.offset(slot));
    std::vector<std::size_t> sizes(to.size(), layout.block_bytes);
    Duration best = Duration::max();
    for (const unsigned flags : {CU_MEMCPY_FLAG_DEFAULT, CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE}) {
        CUmemcpyAttributes attributes{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, .flags = flags};
        std::size_t first = 0;
        std::size_t failed = 0;
        BATON_LET(time, timed([&] {
                      return api().checked(copy(targets.data(), sources.data(), sizes.data(), sizes.size(), &attributes,
                                                &first, 1, &failed, stream_),
                                           "copy a batch");
                  }));
        best = std::min(best, time);
    }
    return best;
}

}  // namespace baton::perf
