#include "transfer/link/inbox.hpp"

namespace baton::transfer {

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
        std::uint32_t head = 0;
        std::memcpy(&head, batch.data(), sizeof head);
        const std::string_view text = batch.substr(sizeof head, head & ~is_name);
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
