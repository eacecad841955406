#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "baton/transfer.hpp"
#include "transfer/memory/io_list.hpp"

/// What the engine needs of an accelerator. The folder `cuda` implements it.
namespace baton::transfer {

/// Names an allocation to other processes on this host.
using IpcHandle = std::array<char, 64>;

/// The driver packs allocations into pages of this size, and a handle maps whole pages.
inline constexpr std::size_t device_page_bytes = 2 << 20;

/// Memory that goes back to the driver with the last copy of this.
struct DriverMemory {
    std::shared_ptr<std::byte> start;
    std::size_t size = 0;

    [[nodiscard]] std::span<std::byte> bytes() const { return {start.get(), size}; }
};

/// Something that was queued on a device.
class Work {
public:
    virtual ~Work() = default;
    /// Whether it has finished. An error means that the device is lost to this process.
    virtual Result<bool> poll() = 0;
    virtual void wait() = 0;
};

/// The blocks of a run, as in BlockRun.
struct Shape {
    std::uint64_t length = 0;
    std::uint64_t count = 0;
    std::uint64_t stride = 0;
    std::uint64_t pieces = 0;
    std::uint64_t piece_stride = 0;

    [[nodiscard]] std::uint64_t block_bytes() const { return length * pieces; }
};

/// Blocks by index, out of runs of one shape. An index past the first `blocks` of its run is skipped.
struct BlockList {
    struct Run {
        std::byte* start = nullptr;
        std::uint64_t blocks = 0;
    };

    Shape shape;
    std::vector<Run> runs;
    std::span<const std::uint32_t> indices;
};

/// What a copy is, which decides how it is made.
enum class Copy : std::uint8_t {
    staging,      ///< One side is pinned host memory.
    first_batch,  ///< Of a transfer between devices.
    later_batch,  ///< It may run beside the copy before it, so that the device is not idle between them.
};

/// One accelerator. It lasts as long as the process, and runs its copies in the order they were queued. Destroying
/// the work of a copy waits for it. Any thread.
class Device {
public:
    virtual ~Device() = default;

    /// Both sides hold equally many bytes, at addresses that this device can reach.
    virtual Result<std::unique_ptr<Work>> copy(const IoList& to, const IoList& from, Copy kind) = 0;
    virtual Result<std::unique_ptr<Work>> copy(const BlockList& to, const BlockList& from, Copy kind) = 0;

    /// Finishes when the caller's work has. Null if it has already.
    virtual Result<std::unique_ptr<Work>> follow(After after) = 0;

    /// Host memory that every device can reach, from a pool.
    virtual Result<DriverMemory> pin(std::size_t size) = 0;
    /// Zeroed memory of this device. Freeing it, like unmapping, may wait for all that the device is doing.
    virtual Result<DriverMemory> allocate(std::size_t size) = 0;

    virtual Result<IpcHandle> export_allocation(std::byte* start) = 0;
    virtual Result<DriverMemory> map(const IpcHandle& handle) = 0;
};

struct Allocation {
    Device* device = nullptr;
    std::span<std::byte> bytes;
};

/// The device with that number among those that this process sees.
Result<Device*> open_device(int ordinal);

/// The allocation that holds all of `memory`, which must be a device's.
Result<Allocation> find_allocation(std::span<std::byte> memory);

/// The devices and their driver, or else what is missing and how to mend that.
Result<std::string> describe_devices();

}  // namespace baton::transfer
