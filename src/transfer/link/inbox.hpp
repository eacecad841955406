#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "baton/agent.hpp"
#include "transfer/memory/byte_queue.hpp"

namespace baton::transfer {

/// Messages that have arrived and not been received, packed end to end. Under the agent's lock, but for has_mail().
class Inbox {
public:
    /// At this size connections stop being read, which holds their senders back.
    static constexpr std::size_t capacity_bytes = 16 << 20;

    /// Takes the tail of a Notify frame; false if it is malformed. `sender` tells connections apart, so that a name is
    /// stored once for a run of messages.
    bool add(std::uint64_t sender, std::string_view name, std::string_view messages);

    [[nodiscard]] bool full() const { return records_.size() >= capacity_bytes; }
    [[nodiscard]] bool has_mail() const { return has_mail_.load(std::memory_order_relaxed); }

    /// Moves everything to `batch`, whose memory is used for the next ones.
    void take(ByteQueue& batch);

    /// Calls `handler` for each message of a batch, and returns how many there were.
    static std::size_t deliver(std::string_view batch, const std::function<void(const Notification&)>& handler);

private:
    ByteQueue records_;
    std::uint64_t last_sender_ = 0;
    std::atomic<bool> has_mail_ = false;
};

}  // namespace baton::transfer
