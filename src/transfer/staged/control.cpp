#include "transfer/staged/control.hpp"

#include "base/codec.hpp"
#include "base/error.hpp"

namespace baton::transfer::staged {
namespace {

constexpr std::size_t max_message_bytes = 256 << 10;

}  // namespace

void Control::say(const std::string& message) {
    codec::append(unsent_, message);
    flush();
}

void Control::flush() {
    IoList list;
    list.reset(unsent_.data(), unsent_.size());
    while (session_->send(list)) {
    }
    unsent_.erase(0, unsent_.size() - list.bytes());
}

Result<std::optional<std::string>> Control::hear() {
    while (true) {
        std::string_view rest = unheard_;
        if (auto message = codec::take<std::string>(rest)) {
            unheard_.erase(0, unheard_.size() - rest.size());
            return message;
        }
        if (unheard_.size() > max_message_bytes) return fail(Errc::protocol, "it sent too long a message");
        BATON_LET(record, session_->receive_record());
        if (record.empty()) return std::nullopt;
        unheard_ += record;
    }
}

}  // namespace baton::transfer::staged
