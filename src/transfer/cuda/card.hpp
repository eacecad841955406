#pragma once

#include "transfer/cuda/api.hpp"
#include "transfer/cuda/plan.hpp"
#include "transfer/cuda/pool.hpp"

namespace baton::transfer::cuda {

/// A CUDA device, in its primary context. Every agent's copies take turns on two streams of the highest priority.
class Card final : public Device {
public:
    /// The process's one Card for that device. The first call loads the kernel.
    static Result<Card*> open(int ordinal);

    [[nodiscard]] CUcontext context() const { return context_; }

    Result<std::unique_ptr<Work>> copy(const IoList& to, const IoList& from, Copy kind) override;
    Result<std::unique_ptr<Work>> copy(const BlockList& to, const BlockList& from, Copy kind) override;
    Result<std::unique_ptr<Work>> follow(After after) override;
    Result<DriverMemory> pin(std::size_t size) override;
    Result<DriverMemory> allocate(std::size_t size) override;
    Result<IpcHandle> export_allocation(std::byte* start) override;
    Result<DriverMemory> map(const IpcHandle& handle) override;

private:
    class Copying;

    Card() = default;
    Result<> start(int ordinal);
    Result<> enqueue(Job job, std::span<const LargeCopy> large, Copy kind, CUevent end);
    Result<std::unique_ptr<Work>> launch(const Job& job, std::span<const LargeCopy> large, Copy kind,
                                         DriverMemory room);
    static Result<std::unique_ptr<Work>> follow_event(CUevent event);

    CUcontext context_ = nullptr;
    std::array<CUstream, 2> streams_{};
    std::mutex queueing_;  ///< For the next two.
    std::size_t copies_ = 0;
    /// The ends of the latest copies, newest first. If one has been recorded again, waiting for it only waits longer.
    std::array<CUevent, 3> ends_{};
    CUfunction kernel_ = nullptr;
    int multiprocessors_ = 0;
    Pool<CUevent> events_;
    std::array<Pool<void*>, 64> pinned_;  ///< By the logarithm of their size. Freeing one would wait for the device.
};

}  // namespace baton::transfer::cuda
