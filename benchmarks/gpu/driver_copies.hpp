#pragma once

#include "base/clock.hpp"
#include "measure/transfer/blocks.hpp"
#include "transfer/cuda/card.hpp"

namespace baton::perf {

/// The ways that CUDA itself offers to move a round's blocks, within one process and into a pool of their own. Each
/// is timed from its first call until a poll sees the end. The runtime's cudaMemcpy calls wrap these of the driver.
class DriverCopies {
public:
    static Result<DriverCopies> create(std::span<std::byte> source);

    /// One copy of as many bytes.
    [[nodiscard]] Result<Duration> contiguous(const Layout& layout) const;
    [[nodiscard]] Result<Duration> one_by_one(const Layout& layout, const Slots& to, const Slots& from) const;
    /// The faster of its two settings. Its lists are made before the clock starts.
    [[nodiscard]] Result<Duration> batched(const Layout& layout, const Slots& to, const Slots& from) const;

private:
    [[nodiscard]] Result<Duration> timed(const std::function<Result<>()>& start) const;

    CUcontext context_ = nullptr;
    CUstream stream_ = nullptr;
    CUdeviceptr source_ = 0;
    CUdeviceptr target_ = 0;
    transfer::DriverMemory memory_;
};

}  // namespace baton::perf
