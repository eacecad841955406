#pragma once

#include <cstdint>
#include <map>

#include "transfer/staged/endpoint.hpp"

namespace baton::transfer::staged {

/// A stream of bytes each way, through staging memory that holds a ring for each. Bytes cross in slices, and a note
/// tells of each. A part of a ring is used again only once the peer has read it, so no put can still be using it.
class Stream {
public:
    static constexpr std::size_t ring_bytes = 2 << 20;
    static constexpr std::size_t staging_bytes = 2 * ring_bytes;
    static constexpr std::size_t max_slices_in_flight = 64;

    /// A slice that is short enough follows this in the note itself. A length of 0 only reports the last two.
    struct Note {
        std::uint64_t start = 0;
        std::uint64_t length = 0;
        std::uint64_t bytes_read = 0;
        std::uint64_t slices_joined = 0;
    };

    /// Notes since the start.
    struct Counts {
        std::uint64_t sent = 0;
        std::uint64_t heard = 0;
        bool operator==(const Counts&) const = default;
    };

    explicit Stream(std::span<char> staging) : staging_(staging) {}

    /// Sends what there is room for, and consumes it from the list.
    Result<> send(Endpoint& endpoint, IoList& from);
    std::size_t receive(IoList& to, Stores stores);

    /// Takes a note from the peer, which may be anything.
    Result<> hear(std::string_view bytes);
    /// Tells the peer of the room that has been made, if that is worth a note.
    Result<> report(Endpoint& endpoint);

    [[nodiscard]] bool can_send() const;
    [[nodiscard]] bool can_receive() const { return arrived_ > ours_.bytes_read; }
    [[nodiscard]] Counts counts() const { return counts_; }

private:
    struct Progress {
        std::uint64_t bytes_read = 0;
        std::uint64_t slices_joined = 0;  ///< Those that arrived with no gap before them.
    };

    void begin_note(std::size_t length);
    [[nodiscard]] std::span<char> incoming() const { return staging_.subspan(ring_bytes); }

    std::span<char> staging_;
    Counts counts_;
    std::string note_;
    std::uint64_t written_ = 0;
    std::uint64_t slices_sent_ = 0;
    Progress theirs_;
    std::uint64_t arrived_ = 0;
    std::map<std::uint64_t, std::uint64_t> early_;  ///< The start and length of slices that overtook another.
    Progress ours_;
    Progress reported_;
};

}  // namespace baton::transfer::staged
