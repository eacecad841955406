// A Card's start, and its memory.

#include "transfer/cuda/card.hpp"

#include <bit>
#include <map>

/// The kernel as PTX, which the driver compiles for whatever device it finds.
extern "C" const char baton_kernel_ptx[];
asm(".pushsection .rodata\nbaton_kernel_ptx: .incbin \"" BATON_KERNEL_PTX "\"\n.byte 0\n.popsection");

namespace baton::transfer::cuda {
namespace {

constexpr std::size_t smallest_pinned_bytes = 64 << 10;

}  // namespace

Result<Card*> Card::open(int ordinal) {
    if (const Result<Api>& driver = Api::load(); !driver) return std::unexpected(driver.error());
    static std::mutex mutex;
    // Never destroyed: an agent may outlive this, and the driver may have gone by then.
    static auto& cards = *new std::map<int, std::unique_ptr<Card>>;
    const std::scoped_lock lock(mutex);
    if (!cards.contains(ordinal)) {
        std::unique_ptr<Card> card(new Card);
        BATON_TRY(card->start(ordinal));
        cards.emplace(ordinal, std::move(card));
    }
    return cards.at(ordinal).get();
}

Result<> Card::start(int ordinal) {
    CUdevice device = 0;
    BATON_CUDA(cuDeviceGet(&device, ordinal), std::format("find CUDA device {}", ordinal));
    BATON_CUDA(cuDeviceGetAttribute(&multiprocessors_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device),
               "examine the device");
    BATON_CUDA(cuDevicePrimaryCtxRetain(&context_, device), "open the device");
    const Current current(context_);
    CUmodule module = nullptr;
    BATON_CUDA(cuModuleLoadData(&module, baton_kernel_ptx), "load the kernel, which needs compute capability 7.0");
    BATON_CUDA(cuModuleGetFunction(&kernel_, module, "baton_copy"), "load the kernel");
    int lowest = 0;
    int highest = 0;
    BATON_CUDA(cuCtxGetStreamPriorityRange(&lowest, &highest), "examine the device");
    for (CUstream& stream : streams_) {
        BATON_CUDA(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, highest), "create a stream");
    }
    return {};
}

Result<DriverMemory> Card::pin(std::size_t size) {
    const std::size_t capacity = std::bit_ceil(std::max(size, smallest_pinned_bytes));
    Pool<void*>& pool = pinned_.at(std::countr_zero(capacity));
    void* start = pool.take();
    if (start == nullptr) {
        const Current current(context_);
        BATON_CUDA(cuMemHostAlloc(&start, capacity, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
                   std::format("pin {} bytes of host memory", capacity));
    }
    return DriverMemory{{static_cast<std::byte*>(start), [&pool](void* spare) { pool.give_back(spare); }}, size};
}

Result<DriverMemory> Card::allocate(std::size_t size) {
    const Current current(context_);
    CUdeviceptr start = 0;
    BATON_CUDA(cuMemAlloc(&start, size), std::format("allocate {} bytes on the device", size));
    const auto release = [this](void* memory) {
        const Current then(context_);
        api().cuMemFree(address_of(memory));
    };
    DriverMemory memory{{pointer_to(start), release}, size};
    BATON_CUDA(cuMemsetD8Async(start, 0, size, streams_[0]), "clear device memory");
    BATON_CUDA(cuStreamSynchronize(streams_[0]), "clear device memory");
    return memory;
}

Result<IpcHandle> Card::export_allocation(std::byte* start) {
    const Current current(context_);
    CUipcMemHandle handle{};
    BATON_CUDA(cuIpcGetMemHandle(&handle, address_of(start)),
               "export the source (CUDA IPC takes memory from cudaMalloc, not from pools or expandable segments)");
    return std::bit_cast<IpcHandle>(handle);
}

Result<DriverMemory> Card::map(const IpcHandle& handle) {
    const Current current(context_);
    CUdeviceptr start = 0;
    BATON_CUDA(cuIpcOpenMemHandle(&start, std::bit_cast<CUipcMemHandle>(handle), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
               "map the source (it must be another process's, on a device that this one sees and can reach)");
    const auto release = [this](void* memory) {
        const Current then(context_);
        api().cuIpcCloseMemHandle(address_of(memory));
    };
    DriverMemory memory{{pointer_to(start), release}};
    CUdeviceptr base = 0;
    BATON_CUDA(cuMemGetAddressRange(&base, &memory.size, start), "find the size of the source");
    memory.size -= start - base;
    return memory;
}

}  // namespace baton::transfer::cuda
