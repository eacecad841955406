#include "transfer/connect/acceptor.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace baton::transfer {
namespace {

/// Past this many that have not proved a key, the oldest makes way.
constexpr std::size_t max_callers = 256;

}  // namespace

/// A connection that has yet to be admitted.
class Acceptor::Caller final : public Task {
public:
    Caller(Acceptor& acceptor, Fd socket)
        : acceptor_(acceptor),
          find_key_([this](std::string_view identity) { return acceptor_.gate_.key_for(identity_ = identity); }),
          greeting_(std::in_place, acceptor.loop_, *this, acceptor.transport_, std::move(socket),
                    psk_tls::new_server(find_key_)) {
        deadline_.start(acceptor.loop_, Clock::now() + greeting_timeout, [this] { finish(); });
    }

    [[nodiscard]] bool finished() const { return !greeting_; }

    bool step() override {
        if (finished() || !advance().value_or(true)) return false;
        finish();
        return true;
    }

private:
    /// True once there is nothing left to do.
    Result<bool> advance() {
        BATON_LET(proved, greeting_->prove_key());
        if (!proved) return false;
        BATON_LET(message, greeting_->hear());
        if (!message) return false;

        const auto hello = decode_versioned<Hello>(*message, "greeting");
        auto visitor = hello.and_then([&](const Hello& said) -> Result<Visitor> {
            if (said.name.empty() || said.name.size() > max_name_bytes) return fail(Errc::denied, "a bad name");
            return acceptor_.gate_.admit(identity_, said.name, said.link);
        });
        const Result<> verdict = visitor.transform([](const Visitor&) {});
        const bool encrypted =
            (hello && hello->needs_encryption) || greeting_->needs_encryption(acceptor_.settings_.encryption);
        greeting_->say(encode_versioned(Welcome{wire::status_of(verdict), std::string(wire::message_of(verdict)),
                                                acceptor_.gate_.epoch(), encrypted}));
        if (!visitor) return true;
        BATON_LET(channel, greeting_->finish(encrypted, Side::listener));
        acceptor_.admitted_(std::move(*visitor), std::move(channel));
        return true;
    }

    void finish() {
        greeting_.reset();
        acceptor_.loop_.activate(acceptor_);
    }

    Acceptor& acceptor_;
    std::string identity_;
    psk_tls::KeyFinder find_key_;
    std::optional<Greeting> greeting_;
    Timer deadline_;
};

Acceptor::Acceptor(Loop& loop, const ConnectSettings& settings, const Gate& gate, const Transport& transport, Fd socket,
                   Admitted admitted)
    : loop_(loop),
      settings_(settings),
      gate_(gate),
      transport_(transport),
      socket_(std::move(socket)),
      watch_(loop, socket_.get(), *this),
      admitted_(std::move(admitted)) {}

Acceptor::~Acceptor() = default;

bool Acceptor::step() {
    callers_.remove_if([](const Caller& caller) { return caller.finished(); });
    Fd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
        // Out of descriptors, most likely, and no signal will say when there are some again.
        if (errno != EAGAIN) {
            retry_.start(loop_, Clock::now() + std::chrono::milliseconds(50), [this] { loop_.activate(*this); });
        }
        return false;
    }
    if (callers_.size() == max_callers) callers_.pop_front();
    callers_.emplace_back(*this, std::move(socket));
    return true;
}

}  // namespace baton::transfer
