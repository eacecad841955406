#pragma once

#include <memory>
#include <optional>
#include <string>

#include "transfer/tls_channel.hpp"

namespace baton::transfer::staged {

/// The TLS session in which the key was proved. It stays open beside the library, carries a few messages, and closes
/// when the peer dies, which a library may be slow to notice.
class Control {
public:
    explicit Control(std::unique_ptr<TlsChannel> session) : session_(std::move(session)) {}

    [[nodiscard]] int socket() const { return session_->socket(); }
    Fd release() { return session_->release(); }

    void say(const std::string& message);
    /// Sends what the socket had no room for.
    void flush();

    /// The next message, if all of it has come.
    Result<std::optional<std::string>> hear();

private:
    std::unique_ptr<TlsChannel> session_;
    std::string unsent_;
    std::string unheard_;
};

}  // namespace baton::transfer::staged
