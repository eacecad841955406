#pragma once

#include <openssl/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

/// TLS 1.3 in which both ends prove a shared key, with forward secrecy and no certificates.
namespace baton::psk_tls {

/// A key, and the public label by which a server finds it.
struct Credential {
    std::string identity;
    std::string key;
};

using KeyFinder = std::function<std::optional<std::string>(std::string_view identity)>;

/// Makes a connection object, which the caller owns. The argument must outlive the handshake.
SSL* new_client(const Credential& credential);
SSL* new_server(const KeyFinder& find_key);

/// A 32-byte key for one purpose, which does not give `secret` away.
std::string derive_key(std::string_view secret, std::string_view purpose);

}  // namespace baton::psk_tls
