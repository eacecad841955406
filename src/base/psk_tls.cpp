#include "base/psk_tls.hpp"

#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include <cstring>

#include "base/error.hpp"

namespace baton::psk_tls {
namespace {

/// Asio keeps its own data at index 0.
int slot() {
    static const int index = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
    return index;
}

unsigned give_key(std::string_view key, unsigned char* out, unsigned capacity) {
    if (key.size() > capacity) return 0;
    std::memcpy(out, key.data(), key.size());
    return static_cast<unsigned>(key.size());
}

unsigned offer(SSL* ssl, const char* /*hint*/, char* identity, unsigned identity_capacity, unsigned char* key,
               unsigned key_capacity) {
    const auto& credential = *static_cast<const Credential*>(SSL_get_ex_data(ssl, slot()));
    if (credential.identity.size() >= identity_capacity) return 0;
    std::memcpy(identity, credential.identity.c_str(), credential.identity.size() + 1);
    return give_key(credential.key, key, key_capacity);
}

unsigned look_up(SSL* ssl, const char* identity, unsigned char* key, unsigned key_capacity) {
    const auto found = (*static_cast<const KeyFinder*>(SSL_get_ex_data(ssl, slot())))(identity);
    return found ? give_key(*found, key, key_capacity) : 0;
}

SSL* new_connection(const void* data) {
    static SSL_CTX* const context = [] {
        SSL_CTX* made = SSL_CTX_new(TLS_method());
        check(made != nullptr, "OpenSSL starts");
        SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION);
        SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256");
        SSL_CTX_set_num_tickets(made, 0);
        SSL_CTX_set_psk_client_callback(made, offer);
        SSL_CTX_set_psk_server_callback(made, look_up);
        return made;
    }();
    SSL* ssl = SSL_new(context);
    check(ssl != nullptr, "OpenSSL has memory");
    SSL_set_ex_data(ssl, slot(), const_cast<void*>(data));
    return ssl;
}

}  // namespace

SSL* new_client(const Credential& credential) {
    SSL* ssl = new_connection(&credential);
    // No authority is trusted, so a server that answers with a certificate in place of the key is refused.
    SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
    SSL_set_connect_state(ssl);
    return ssl;
}

SSL* new_server(const KeyFinder& find_key) {
    SSL* ssl = new_connection(&find_key);
    SSL_set_accept_state(ssl);
    return ssl;
}

std::string derive_key(std::string_view secret, std::string_view purpose) {
    std::string key(32, '\0');
    check(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
               reinterpret_cast<const unsigned char*>(purpose.data()), purpose.size(),
               reinterpret_cast<unsigned char*>(key.data()), nullptr) != nullptr,
          "HMAC works");
    return key;
}

}  // namespace baton::psk_tls
