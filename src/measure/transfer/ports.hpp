#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

/// The two kinds of port that message_loops.hpp times, each over a library's own calls.
namespace baton::perf {

/// A message's bytes: its number, then a fixed pattern.
class Payload {
public:
    static constexpr std::size_t least_bytes = sizeof(std::uint64_t);

    explicit Payload(std::size_t size) : bytes_(size, '\0') {
        for (std::size_t i = 0; i < size; ++i) bytes_[i] = static_cast<char>(i % 251);
    }

    [[nodiscard]] std::size_t size() const { return bytes_.size(); }

    std::string_view numbered(std::uint64_t number) {
        std::memcpy(bytes_.data(), &number, sizeof number);
        return bytes_;
    }

    /// The number of a message, or 0 if the rest of it is wrong.
    [[nodiscard]] std::uint64_t number_of(std::string_view message) const {
        std::uint64_t number = 0;
        if (message.size() != size()) return 0;
        std::memcpy(&number, message.data(), sizeof number);
        return size() == least_bytes || message.ends_with(std::string_view(bytes_).substr(least_bytes)) ? number : 0;
    }

private:
    std::string bytes_;
};

/// The memory that puts land in: a flag on a cache line of its own, then slots that are written in turn.
struct Mailbox {
    static constexpr std::size_t slots = 64;
    static constexpr std::size_t first_slot = 128;

    static constexpr std::size_t size(std::size_t message_bytes) { return first_slot + slots * message_bytes; }
};

/// Puts into the peer's mailbox. `Wire` has `bool put(offset, bytes)`, `fence()`, which orders the puts around it, and
/// `progress()`.
template <class Wire>
class PutPort {
public:
    PutPort(Wire& wire, std::span<std::byte> mailbox, std::size_t message_bytes)
        : wire_(wire), mailbox_(mailbox), payload_(message_bytes) {}

    bool post(std::uint64_t n) {
        posted_ = true;
        return wire_.put(offset(n), payload_.numbered(n));
    }

    /// A message of 8 bytes is its own flag. A longer one does not land at once, so a flag follows it.
    bool signal(std::uint64_t n) {
        if (!is_own_flag() && !post(n)) return false;
        if (std::exchange(posted_, false)) wire_.fence();
        return wire_.put(0, payload_.numbered(n).substr(0, sizeof n));
    }

    std::uint64_t heard() {
        wire_.progress();
        return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(mailbox_.data())).load(std::memory_order_acquire);
    }

    /// Only the last message in each slot is still there to be checked.
    [[nodiscard]] bool intact(std::uint64_t after, std::uint64_t signal) const {
        const std::uint64_t last = is_own_flag() ? signal - 1 : signal;
        for (std::uint64_t n = last; n > after && last - n < Mailbox::slots; --n) {
            const auto* slot = reinterpret_cast<const char*>(&mailbox_[offset(n)]);
            if (payload_.number_of({slot, payload_.size()}) != n) return false;
        }
        return true;
    }

private:
    [[nodiscard]] bool is_own_flag() const { return payload_.size() == Payload::least_bytes; }
    [[nodiscard]] std::size_t offset(std::uint64_t n) const {
        return Mailbox::first_slot + n % Mailbox::slots * payload_.size();
    }

    Wire& wire_;
    std::span<std::byte> mailbox_;
    Payload payload_;
    bool posted_ = false;
};

/// Sends messages that the peer takes one by one. `Wire` has `bool send(bytes)`, `progress()`, and `listen(handler)`,
/// which names what progress() calls with each message that has arrived.
template <class Wire>
class MessagePort {
public:
    MessagePort(Wire& wire, std::size_t message_bytes) : wire_(wire), payload_(message_bytes) { wire.listen(*this); }
    MessagePort(const MessagePort&) = delete;
    MessagePort& operator=(const MessagePort&) = delete;

    bool post(std::uint64_t n) { return wire_.send(payload_.numbered(n)); }
    bool signal(std::uint64_t n) { return post(n | signal_bit); }

    std::uint64_t heard() {
        wire_.progress();
        return heard_;
    }

    [[nodiscard]] bool intact(std::uint64_t /*after*/, std::uint64_t /*signal*/) const { return in_order_; }

    void operator()(std::string_view message) {
        const std::uint64_t number = payload_.number_of(message);
        in_order_ &= (number & ~signal_bit) == ++received_;
        if ((number & signal_bit) != 0) heard_ = number & ~signal_bit;
    }

private:
    static constexpr std::uint64_t signal_bit = std::uint64_t{1} << 63;

    Wire& wire_;
    Payload payload_;
    std::uint64_t received_ = 0;
    std::uint64_t heard_ = 0;
    bool in_order_ = true;
};

}  // namespace baton::perf
