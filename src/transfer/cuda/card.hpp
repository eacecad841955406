#pragma once

#include "transfer/cuda/api.hpp"
#include "transfer/cuda/plan.hpp"
#include "transfer/cuda/pool.hpp"

namespace baton::transfer::cuda {

/// A CUDA device, in its primary context. Every agent's copies share one stream on it, of the highest priority.
class Card final : public Device {
public:
    /// The process's one Card for that device. The first call loads the kernel.
    static Result<Card*> open(int ordinal);

    [[nodiscard]] CUcontext context() const { return context_; }

    Result<std::unique_ptr<Work>> copy(const IoList& to, const IoList& from, Reach reach) override;
    Result<std::unique_ptr<Work>> copy(const BlockList& to, const BlockList& from) override;
    Result<std::unique_ptr<Work>> follow(After after) override;
    Result<DriverMemory> pin(std::size_t size) override;
    Result<DriverMemory> allocate(std::size_t size) override;
    Result<IpcHandle> export_allocation(std::byte* start) override;
    Result<DriverMemory> map(const IpcHandle& handle) override;

private:
    class Copying;

    Card() = default;
    Result<> start(int ordinal);
    Result<> enqueue(Job job, std::span<const LargeCopy> large, CUevent end);
    Result<std::unique_ptr<Work>> launch(const Job& job, std::span<const LargeCopy> large, DriverMemory room);
    static Result<std::unique_ptr<Work>> follow_event(CUevent event);

    CUcontext context_ = nullptr;
    CUstream stream_ = nullptr;
    CUfunction kernel_ = nullptr;
    int multiprocessors_ = 0;
    Pool<CUevent> events_;
    std::array<Pool<void*>, 64> pinned_;  ///< By the logarithm of their size. Freeing one would wait for the device.
};

}  // namespace baton::transfer::cuda
