#include "transfer/connect/greeting.hpp"

namespace baton::transfer {

Greeting::Greeting(Loop& loop, Task& task, const Transport& transport, Fd socket, SSL* tls)
    : transport_(transport),
      tls_(std::make_unique<TlsChannel>(std::move(socket), tls)),
      watch_(std::in_place, loop, tls_->socket(), task) {}

void Greeting::say(std::string_view message) {
    IoList list;
    tls_->send(list.reset(message.data(), message.size()));
}

Result<std::optional<std::string>> Greeting::hear() {
    BATON_LET(record, tls_->receive_record());
    if (record.empty()) return std::nullopt;
    return std::string(record);
}

Result<std::unique_ptr<Channel>> Greeting::finish(bool encrypted, Side side) {
    watch_.reset();
    if (!encrypted) return transport_.open(std::move(tls_), side);
    tls_->read_ahead();
    return std::move(tls_);
}

}  // namespace baton::transfer
