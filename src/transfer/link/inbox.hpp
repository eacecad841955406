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

    /// `sender` tells connections apart, so that a name is stored once for a run of messages.
    void add(std::uint64_t sender, std::string_view name, std::string_view message) {
        if (sender != last_sender_) [[unlikely]] {
            last_sender_ = sender;
            add_record(name, is_name);
            has_mail_.store(true, std::memory_order_relaxed);
        }
        add_record(message, 0);
    }

    [[nodiscard]] bool full() const { return records_.size() >= capacity_bytes; }
    [[nodiscard]] bool has_mail() const { return has_mail_.load(std::memory_order_relaxed); }

    /// Moves everything to `batch`, whose memory is used for the next ones.
    void take(ByteQueue& batch);

    /// Calls `handler` for each message of a batch, and returns how many there were.
    static std::size_t deliver(std::string_view batch, const std::function<void(const Notification&)>& handler);

private:
    static constexpr std::uint32_t is_name = 1U << 31;

    void add_record(std::string_view text, std::uint32_t flag) {
        const std::uint32_t head = static_cast<std::uint32_t>(text.size()) | flag;
        char* out = records_.extend(sizeof head + text.size());
        std::memcpy(out, &head, sizeof head);
        std::ranges::copy(text, out + sizeof head);
    }

    ByteQueue records_;
    std::uint64_t last_sender_ = 0;
    std::atomic<bool> has_mail_ = false;
};

}  // namespace baton::transfer
