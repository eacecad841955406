#include "transfer/link/inbox.hpp"

namespace baton::transfer {
namespace {

/// Marks the head of a record that names the sender of those after it. No message is long enough to have this bit.
constexpr std::uint32_t is_name = 1U << 31;

std::uint32_t head_of(std::string_view records) {
    std::uint32_t head = 0;
    std::memcpy(&head, records.data(), sizeof head);
    return head;
}

}  // namespace

bool Inbox::add(std::uint64_t sender, std::string_view name, std::string_view messages) {
    std::size_t end = 0;
    while (end + sizeof is_name <= messages.size()) end += sizeof is_name + head_of(messages.substr(end));
    if (end != messages.size() || end == 0) return false;
    if (std::exchange(last_sender_, sender) != sender) {
        records_.append_record(static_cast<std::uint32_t>(name.size()) | is_name, name);
    }
    records_.append(messages);
    has_mail_.store(true, std::memory_order_relaxed);
    return true;
}

void Inbox::take(ByteQueue& batch) {
    batch.clear();
    batch.swap(records_);
    last_sender_ = 0;
    has_mail_.store(false, std::memory_order_relaxed);
}

std::size_t Inbox::deliver(std::string_view batch, const std::function<void(const Notification&)>& handler) {
    Notification notification;
    std::size_t count = 0;
    while (!batch.empty()) {
        const std::uint32_t head = head_of(batch);
        const std::string_view text(batch.data() + sizeof head, head & ~is_name);
        batch.remove_prefix(sizeof head + text.size());
        if ((head & is_name) != 0) {
            notification.peer = text;
        } else {
            notification.message = text;
            handler(notification);
            ++count;
        }
    }
    return count;
}

}  // namespace baton::transfer
