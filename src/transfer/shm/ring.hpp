#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "baton/result.hpp"
#include "transfer/memory/copy.hpp"
#include "transfer/shm/store_choice.hpp"

namespace baton::transfer::shm {

/// A queue of bytes in shared memory, from one process to another. It is small enough to stay in cache, so that a
/// transfer through it reads and writes main memory once, with one core on each side. But see StoreChoice.
struct Ring {
    static constexpr std::size_t capacity = 1 << 20;

    /// What one end tells the other. Processors fetch cache lines in pairs, hence the spacing.
    struct End {
        alignas(128) std::atomic<std::uint64_t> position;  ///< Bytes written, or read, since the start.
        std::atomic<std::uint32_t> core;                   ///< Where it last moved a whole slice. See current_core().
        alignas(128) std::atomic<std::uint32_t> asleep;    ///< Set to ask for the bell when the other end moves.
        std::atomic<std::uint32_t> descriptors;            ///< How many of the writer's the reader has taken.
    };

    End writer;
    End reader;
    alignas(4096) char bytes[capacity];
};

/// One process's end of a ring. The other process may put anything in the ring, and can then only garble the stream.
class RingEnd {
public:
    enum class Role : bool { writer, reader };
    RingEnd(Ring& ring, Role role);

    /// Moves one slice between the list and the ring, and returns its size: 0 if the ring is full or empty.
    std::size_t move_slice(IoList& list, Stores stores);

    /// Whether the other end has asked for the bell. The request is then taken back.
    bool take_bell_request();

    /// Asks for the bell. False if this end can move already.
    bool prepare_to_sleep();

    /// Descriptors travel beside the ring. The reader counts those it takes, so that the writer need not flood it.
    void count_descriptor() { ++ring_.reader.descriptors; }
    [[nodiscard]] std::uint32_t descriptors_taken() const { return ring_.reader.descriptors; }

private:
    [[nodiscard]] std::size_t movable() const;
    void avoid_sharing_a_core();

    Ring& ring_;
    Role role_;
    Ring::End& mine_;
    Ring::End& theirs_;
    std::uint64_t position_ = 0;
    std::uint64_t their_position_ = 0;  ///< As last read; reading it again costs a cache miss.
    StoreChoice choice_;
};

}  // namespace baton::transfer::shm
