#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "base/fd.hpp"
#include "baton/result.hpp"

namespace baton::transfer {

enum class Sharing : bool { read_only, writable };

/// Shared memory, mapped until this is destroyed. It has no name in any file system, so nothing is left after a crash,
/// and the size of /dev/shm does not matter.
class Mapping {
public:
    /// Zeroed, writable memory. `sharing` is what those who are sent descriptor() can do with it.
    static Result<Mapping> create(std::size_t size, Sharing sharing);

    /// Maps what another process created. Refuses a file that could shrink, since reading it could then crash us.
    static Result<Mapping> open(const Fd& file, Sharing sharing);

    Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})), file_(std::move(other.file_)) {}
    Mapping& operator=(Mapping&&) = delete;
    ~Mapping();

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

    /// Only for memory from create().
    [[nodiscard]] int descriptor() const { return file_.get(); }
    void close_descriptor() { file_ = {}; }

    /// Takes all its pages now, as huge ones where the kernel has them, and says whether it had.
    Result<bool> commit();

    /// Lets go of the shared pages but keeps the addresses valid, for a thread that may be in the middle of a store.
    void blank();

private:
    Mapping(std::span<std::byte> bytes, Fd file) : bytes_(bytes), file_(std::move(file)) {}

    std::span<std::byte> bytes_;
    Fd file_;
};

inline constexpr std::size_t huge_page_bytes = 2 << 20;

}  // namespace baton::transfer
