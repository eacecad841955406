#include "transfer/tls_channel.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.hpp"

namespace baton::transfer {
namespace {

constexpr std::size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;

/// Records are sent and received this many bytes to a system call.
constexpr std::size_t batch_bytes = 256 << 10;

}  // namespace

/// OpenSSL's own socket layer makes a system call for each record, and raises SIGPIPE.
BIO_METHOD* TlsChannel::bio_method() {
    static BIO_METHOD* const method = [] {
        BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "baton");
        BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int count) {
            static_cast<TlsChannel*>(BIO_get_data(bio))->encrypted_.append({bytes, static_cast<std::size_t>(count)});
            return count;
        });
        BIO_meth_set_read(made, [](BIO* bio, char* bytes, int capacity) {
            TlsChannel& self = *static_cast<TlsChannel*>(BIO_get_data(bio));
            BIO_clear_retry_flags(bio);
            auto count = self.socket_.receive(self.piece_.reset(bytes, capacity), Stores::cached);
            if (count && *count > 0) return static_cast<int>(*count);
            if (!count) self.socket_error_ = std::move(count.error());
            BIO_set_retry_read(bio);
            return -1;
        });
        BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH; });
        return made;
    }();
    return method;
}

TlsChannel::TlsChannel(Fd socket, SSL* tls) : socket_(std::move(socket)), tls_(tls, SSL_free) {
    BIO* bio = BIO_new(bio_method());
    check(bio != nullptr, "OpenSSL has memory");
    BIO_set_data(bio, this);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    SSL_set_default_read_buffer_len(tls, batch_bytes);
}

void TlsChannel::read_ahead() { SSL_set_read_ahead(tls_.get(), 1); }

Result<bool> TlsChannel::shake_hands() {
    ERR_clear_error();
    const int returned = SSL_do_handshake(tls_.get());
    const Result<> fine = returned == 1 ? Result<>() : explain(returned, Errc::denied);
    drain();
    return fine.transform([&] { return returned == 1; });
}

bool TlsChannel::drain() {
    const bool moved = socket_.send(piece_.reset(encrypted_.data(), encrypted_.size()));
    encrypted_.drop(encrypted_.size() - piece_.bytes());
    return moved;
}

bool TlsChannel::send(IoList& from) {
    const bool encrypt = encrypted_.empty() && !from.empty();
    while (encrypt && !from.empty() && encrypted_.size() < batch_bytes) {
        const iovec first = from.pieces().front();
        const void* plain = first.iov_base;
        std::size_t count = record_bytes;
        if (first.iov_len >= record_bytes) {
            from.consume(count);
        } else {
            plain = record_.reserve(record_bytes);
            count = gather({record_.data(), record_bytes}, from);
        }
        // The layer below takes everything, so this fails only after receive() has reported a failure.
        SSL_write(tls_.get(), plain, static_cast<int>(count));
    }
    return drain() || encrypt;
}

Result<std::string_view> TlsChannel::receive_record(std::size_t limit) {
    ERR_clear_error();
    // OpenSSL hands over a record only after checking it, so a damaged one never reaches the caller's memory.
    char* plain = record_.reserve(record_bytes);
    const int returned = SSL_read(tls_.get(), plain, static_cast<int>(std::min(limit, record_bytes)));
    if (returned > 0) return std::string_view(plain, static_cast<std::size_t>(returned));
    BATON_TRY(explain(returned, Errc::protocol));
    return {};
}

Result<std::size_t> TlsChannel::receive(IoList& to, Stores stores) {
    BATON_LET(record, receive_record(to.bytes()));
    return scatter(to, record, stores);
}

Result<> TlsChannel::explain(int returned, Errc if_refused) {
    if (!socket_error_ && SSL_get_error(tls_.get(), returned) != SSL_ERROR_WANT_READ) {
        const char* reason = ERR_reason_error_string(ERR_peek_error());
        socket_error_ = fail(if_refused, "{} (TLS: {})",
                             if_refused == Errc::denied ? "the key was refused" : "the stream was damaged",
                             reason != nullptr ? reason : "closed")
                            .error();
        ERR_clear_error();
    }
    if (socket_error_) return std::unexpected(*socket_error_);
    return {};
}

}  // namespace baton::transfer
