#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include "baton/agent.hpp"
#include "transfer/support/bytes.hpp"
#include "transfer/support/orders.hpp"

/// What tests and puppets alike do with an agent in their own process.
namespace baton::test {

/// How long to wait for something that should happen. Only a failing test waits it out.
inline constexpr std::chrono::seconds patience{30};

/// The value of a result that a test cannot go on without.
template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// A region with the memory behind it, which may be a device's.
struct Buffer {
    std::shared_ptr<void> callers_memory;
    Region region;
    mutable std::string seen;

    [[nodiscard]] RegionId id() const { return region.id(); }
    [[nodiscard]] Span all() const { return region.all(); }

    /// What its first `limit` bytes are now. The view lasts until the next call.
    [[nodiscard]] std::string_view text(std::size_t limit = SIZE_MAX) const;
    void fill(std::uint64_t seed) const;
    void mark() const;
    [[nodiscard]] bool is_marked() const { return test::is_marked(bytes_of(text())); }
};

/// It holds the pattern whose seed is `salt` plus the region's id.
Buffer make_buffer(Agent& agent, const order::AddRegion& wanted, std::uint64_t salt = 0);

/// Waits for at least `count` messages, and returns all that there are by then.
std::vector<Message> receive_messages(Agent& agent, std::size_t count);

/// Makes `count` transfers between two spans, reads and writes by turns, a hundred at a time.
Result<> move_many(Peer& peer, Span local, Span remote, int count);

/// Whether `holds` turns true within our patience.
bool eventually(const std::function<bool()>& holds);

Footprint own_footprint();

/// How often the agents' threads in a process have been switched out, or nothing if one of them is awake.
std::optional<std::uint64_t> switches_if_asleep(pid_t process);

}  // namespace baton::test
