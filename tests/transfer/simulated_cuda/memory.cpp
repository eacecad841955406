#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <string>

#include "transfer/simulated_cuda/state.hpp"

namespace baton::simulated {
namespace {

constexpr std::size_t page_bytes = 2 << 20;

struct Memory {
    enum class Kind { own, pooled, mapped, pinned } kind;
    int device;
    std::size_t size;
    std::byte* bytes;
    void* reserved = nullptr;  ///< Holds the device's addresses, and lets nothing touch them.
    int file = -1;
    ino_t inode = 0;
    int users = 1;
};

struct Handle {
    pid_t process;
    int file;
    ino_t inode;
};

std::map<CUdeviceptr, Memory>& all() {
    static auto& memory = *new std::map<CUdeviceptr, Memory>;
    return memory;
}

std::pair<const CUdeviceptr, Memory>* holder_of(CUdeviceptr address) {
    auto after = all().upper_bound(address);
    if (after == all().begin()) return nullptr;
    --after;
    return address - after->first < after->second.size ? &*after : nullptr;
}

CUresult add(CUdeviceptr* address, Memory::Kind kind, int file) {
    struct stat status{};
    if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (fstat(file, &status) != 0 || status.st_size == 0) return CUDA_ERROR_INVALID_VALUE;
    const std::size_t size = status.st_size;
    void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    void* reserved = mmap(nullptr, size + page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *address = (reinterpret_cast<CUdeviceptr>(reserved) + page_bytes - 1) / page_bytes * page_bytes;
    all()[*address] = {kind, current_device(), size, static_cast<std::byte*>(bytes), reserved, file, status.st_ino};
    return CUDA_SUCCESS;
}

CUresult allocate(CUdeviceptr* address, std::size_t size, Memory::Kind kind) {
    const std::scoped_lock lock(driver_lock());
    const int file = memfd_create("device", MFD_CLOEXEC);
    if (size > (std::size_t{4} << 30) || ftruncate(file, static_cast<off_t>(size)) != 0) {
        close(file);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return add(address, kind, file);
}

CUresult release(CUdeviceptr address) {
    const std::scoped_lock lock(driver_lock());
    const auto found = all().find(address);
    if (found == all().end()) return CUDA_ERROR_INVALID_VALUE;
    Memory& memory = found->second;
    if (--memory.users > 0) return CUDA_SUCCESS;
    munmap(memory.bytes, memory.size);
    munmap(memory.reserved, memory.size + page_bytes);
    close(memory.file);
    all().erase(found);
    return CUDA_SUCCESS;
}

}  // namespace

std::byte* reach(CUdeviceptr address, std::size_t bytes, int device, bool from_kernel) {
    const auto* holder = holder_of(address);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes addresses as integers.
    if (holder == nullptr) return from_kernel ? nullptr : reinterpret_cast<std::byte*>(address);
    const auto& [start, memory] = *holder;
    const bool is_anothers = from_kernel && memory.kind != Memory::Kind::pinned && memory.device != device;
    return is_anothers || bytes > start + memory.size - address ? nullptr : memory.bytes + (address - start);
}

}  // namespace baton::simulated

using namespace baton::simulated;

// NOLINTBEGIN(readability-identifier-naming): the driver's names.

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) { return allocate(address, size, Memory::Kind::own); }
CUresult cuMemFree(CUdeviceptr address) { return release(address); }
CUresult cuIpcCloseMemHandle(CUdeviceptr address) { return release(address); }

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t size, CUstream /*stream*/) {
    return allocate(address, size, Memory::Kind::pooled);
}

CUresult cuMemHostAlloc(void** start, std::size_t size, unsigned /*flags*/) {
    const std::scoped_lock lock(driver_lock());
    if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
    auto* bytes = new std::byte[size];
    all()[reinterpret_cast<CUdeviceptr>(bytes)] = {Memory::Kind::pinned, current_device(), size, bytes};
    *start = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr* start, std::size_t* size, CUdeviceptr address) {
    const std::scoped_lock lock(driver_lock());
    const auto* holder = holder_of(address);
    if (holder == nullptr) return CUDA_ERROR_NOT_FOUND;
    *start = holder->first;
    *size = holder->second.size;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values, CUdeviceptr address) {
    const std::scoped_lock lock(driver_lock());
    const auto* holder = holder_of(address);
    for (unsigned i = 0; holder != nullptr && i < count; ++i) {
        const Memory& memory = holder->second;
        const auto give = [&]<class T>(T value) { *static_cast<T*>(values[i]) = value; };
        switch (names[i]) {
            case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
                give(unsigned{memory.kind == Memory::Kind::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE});
                break;
            case CU_POINTER_ATTRIBUTE_MAPPED: give(1U); break;
            case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: give(memory.device); break;
            case CU_POINTER_ATTRIBUTE_CONTEXT: give(context_of(memory.device)); break;
            case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: give(holder->first); break;
            case CU_POINTER_ATTRIBUTE_RANGE_SIZE: give(memory.size); break;
            default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* out, CUdeviceptr address) {
    const std::scoped_lock lock(driver_lock());
    const auto found = all().find(address);
    if (found == all().end() || found->second.kind != Memory::Kind::own) return CUDA_ERROR_INVALID_VALUE;
    const Handle handle{getpid(), found->second.file, found->second.inode};
    std::memcpy(out, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle given, unsigned /*flags*/) {
    const std::scoped_lock lock(driver_lock());
    Handle handle{};
    std::memcpy(&handle, &given, sizeof handle);
    if (handle.process == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
    for (auto& [start, memory] : all()) {
        if (memory.kind != Memory::Kind::mapped || memory.inode != handle.inode) continue;
        if (memory.device == current_device()) return *address = start, ++memory.users, CUDA_SUCCESS;
    }
    const std::string path = "/proc/" + std::to_string(handle.process) + "/fd/" + std::to_string(handle.file);
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || status.st_ino != handle.inode) return CUDA_ERROR_INVALID_VALUE;
    return add(address, Memory::Kind::mapped, open(path.c_str(), O_RDWR | O_CLOEXEC));
}

// NOLINTEND(readability-identifier-naming)
