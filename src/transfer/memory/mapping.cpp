#include "transfer/memory/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <cstdint>

#include "base/error.hpp"

namespace baton::transfer {
namespace {

// Newer than the kernel headers that portable builds use. Older kernels answer EINVAL.
constexpr int madvise_collapse = 25;

/// Maps at a multiple of the huge page size, without which huge pages would be mapped as small ones.
Result<std::span<std::byte>> map_aligned(const Fd& file, std::size_t size, int protection) {
    const auto page = static_cast<std::size_t>(getpagesize());
    const std::size_t length = (size + page - 1) / page * page;
    void* room = mmap(nullptr, length + huge_page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return fail_errno("cannot map shared memory");
    const std::size_t before = -reinterpret_cast<std::uintptr_t>(room) % huge_page_bytes;
    std::byte* start = static_cast<std::byte*>(room) + before;
    if (mmap(start, length, protection, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
        auto error = fail_errno("cannot map shared memory");
        munmap(room, length + huge_page_bytes);
        return error;
    }
    if (before > 0) munmap(room, before);
    munmap(start + length, huge_page_bytes - before);
    return std::span(start, size);
}

std::size_t machine_memory() {
    struct sysinfo machine{};
    sysinfo(&machine);
    return (machine.totalram + machine.totalswap) * machine.mem_unit;
}

}  // namespace

Result<Mapping> Mapping::create(std::size_t size, Sharing sharing) {
    // The kernel does not refuse shared memory that it lacks; it kills a process when the pages are touched.
    if (size > machine_memory()) {
        return fail(Errc::exhausted, "cannot allocate {} bytes: this machine has {}", size, machine_memory());
    }
    Fd file(memfd_create("baton", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file) return fail_errno("cannot create shared memory (memfd_create)");
    if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) return fail_errno("cannot size shared memory");
    BATON_LET(bytes, map_aligned(file, size, PROT_READ | PROT_WRITE));
    Mapping mapping(bytes, std::move(file));
    const int seals = F_SEAL_SHRINK | F_SEAL_GROW | (sharing == Sharing::read_only ? F_SEAL_FUTURE_WRITE : 0);
    if (fcntl(mapping.descriptor(), F_ADD_SEALS, seals | F_SEAL_SEAL) != 0) {
        return fail_errno("cannot seal shared memory (it needs Linux 5.1)");
    }
    return mapping;
}

Result<Mapping> Mapping::open(const Fd& file, Sharing sharing) {
    const int seals = fcntl(file.get(), F_GET_SEALS);
    struct stat status{};
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &status) != 0 || status.st_size <= 0) {
        return fail(Errc::protocol, "it shared something other than sealed memory");
    }
    const int protection = PROT_READ | (sharing == Sharing::writable ? PROT_WRITE : 0);
    BATON_LET(bytes, map_aligned(file, static_cast<std::size_t>(status.st_size), protection));
    return Mapping(bytes, {});
}

Mapping::~Mapping() {
    if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Result<bool> Mapping::commit() {
    // A collapse needs one small page to start from, and works even where huge shared pages are off by default.
    const std::size_t whole = bytes_.size() / huge_page_bytes * huge_page_bytes;
    for (std::size_t at = 0; at < whole; at += huge_page_bytes) bytes_[at] = {};
    const bool huge = whole > 0 && madvise(bytes_.data(), whole, madvise_collapse) == 0;
    if (TEMP_FAILURE_RETRY(fallocate(file_.get(), 0, 0, static_cast<off_t>(bytes_.size()))) != 0) {
        return fail_errno(std::format("cannot allocate {} bytes", bytes_.size()));
    }
    return huge;
}

void Mapping::blank() {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
    std::ignore = mmap(bytes_.data(), bytes_.size(), PROT_READ | PROT_WRITE, flags, -1, 0);
}

}  // namespace baton::transfer
