#pragma once

#include <openssl/bio.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "transfer/memory/byte_queue.hpp"
#include "transfer/socket_channel.hpp"

namespace baton::transfer {

/// TLS over a stream socket. Every connection starts as one, to prove the key; one that needs no encryption then takes
/// its socket back.
class TlsChannel final : public Channel {
public:
    /// Takes ownership of `tls`.
    TlsChannel(Fd socket, SSL* tls);

    [[nodiscard]] std::string_view path() const override { return "tcp-tls"; }
    [[nodiscard]] int socket() const override { return socket_.socket(); }
    bool send(IoList& from) override;
    Result<std::size_t> receive(IoList& to, Stores stores) override;

    /// Takes the handshake as far as it can go now, and says whether it is complete. A wrong key is Errc::denied.
    Result<bool> shake_hands();

    /// Up to `limit` bytes of the next record, valid until the next call; empty if none has come.
    Result<std::string_view> receive_record(std::size_t limit = SIZE_MAX);

    /// Until this is called no byte past the last record is read, so the socket can be released at any record's end.
    void read_ahead();
    Fd release() { return socket_.release(); }

private:
    static BIO_METHOD* bio_method();
    bool drain();
    /// After a call to OpenSSL that did not succeed: fine if it only needs more input.
    Result<> explain(int returned, Errc if_refused);

    SocketChannel socket_;
    std::optional<Error> socket_error_;
    std::unique_ptr<SSL, void (*)(SSL*)> tls_;
    ByteQueue encrypted_;
    ByteQueue record_;
    IoList piece_;
};

}  // namespace baton::transfer
