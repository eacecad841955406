#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/codec.hpp"
#include "base/error.hpp"
#include "transfer/loop/loop.hpp"
#include "transfer/tls_channel.hpp"
#include "transfer/transport.hpp"
#include "transfer/wire.hpp"

namespace baton::transfer {

/// The first message each way once the key is proved, each in one TLS record.
struct Hello {
    std::string name;
    std::uint64_t link = 0;
    bool needs_encryption = false;
};

struct Welcome {
    std::uint32_t status = 0;
    std::string message;
    wire::Epoch epoch = 0;
    bool encrypted = false;
};

inline constexpr std::string_view magic = "BATN";

/// These and the metadata start alike in every version, so that a mismatch can be named.
template <class T>
std::string encode_versioned(const T& value) {
    return std::string(magic) + codec::encode(wire::version) + codec::encode(value);
}

template <class T>
Result<T> decode_versioned(std::string_view bytes, std::string_view what) {
    if (!bytes.starts_with(magic)) return fail(Errc::invalid_argument, "this is not a Baton agent's {}", what);
    bytes.remove_prefix(magic.size());
    if (const auto version = codec::take<std::uint16_t>(bytes); version && version != wire::version) {
        return fail(Errc::incompatible, "the {} is of protocol version {}, and this agent speaks {}; use one release",
                    what, *version, wire::version);
    }
    auto value = codec::decode<T>(bytes);
    if (!value) return fail(Errc::invalid_argument, "the {} is cut short or damaged", what);
    return std::move(*value);
}

/// A connection from its opening until it is a channel. It activates `task` whenever it can go on.
class Greeting {
public:
    /// Takes ownership of `tls`.
    Greeting(Loop& loop, Task& task, const Transport& transport, Fd socket, SSL* tls);

    Result<bool> prove_key() { return tls_->shake_hands(); }

    /// These are short and follow a handshake, so the socket has room for them.
    void say(std::string_view message);
    Result<std::optional<std::string>> hear();

    [[nodiscard]] bool needs_encryption(Encryption policy) const {
        return transport_.needs_encryption(tls_->socket(), policy);
    }

    /// After this the greeting can only be destroyed.
    Result<std::unique_ptr<Channel>> finish(bool encrypted, Side side);

private:
    const Transport& transport_;
    std::unique_ptr<TlsChannel> tls_;
    std::optional<Watch> watch_;
};

/// A connection that has not been made in this time is given up.
inline constexpr std::chrono::seconds greeting_timeout{10};

}  // namespace baton::transfer
