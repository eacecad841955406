#include "transfer/connect/dialer.hpp"

#include <chrono>

#include "base/random.hpp"
#include "base/text.hpp"

namespace baton::transfer {
namespace {

constexpr std::chrono::milliseconds between_attempts{200};

}  // namespace

Dialer::Dialer(Loop& loop, const ConnectSettings& settings, Done done)
    : loop_(loop), settings_(settings), done_(std::move(done)), link_(random_u64()) {}

void Dialer::start(const Metadata& peer) {
    running_ = true;
    credential_ = peer.credential;
    failures_ = {Errc::unavailable, ""};
    for (const Transport* transport : settings_.transports) {
        for (const Endpoint& endpoint : peer.endpoints) {
            if (endpoint.transport == transport->name()) untried_.push_back({transport, endpoint.address});
        }
    }
    deadline_.start(loop_, Clock::now() + greeting_timeout, [this] {
        for (const Attempt& attempt : attempts_) {
            note_failure(attempt.target,
                         fail(Errc::unavailable, "no answer in {} s", greeting_timeout.count()).error());
        }
        finish(std::unexpected(failures_));
    });
    loop_.activate(*this);
}

void Dialer::stop() {
    running_ = false;
    untried_.clear();
    attempts_.clear();
    next_attempt_.stop();
    deadline_.stop();
}

void Dialer::dial_next() {
    while (!untried_.empty() && (attempts_.empty() || attempts_.back().target.transport == untried_[0].transport)) {
        Target target = std::move(untried_.front());
        untried_.pop_front();
        auto socket = target.transport->may_dial(target.address, settings_.on_loopback).and_then([&] {
            return target.transport->dial(target.address);
        });
        if (!socket) {
            note_failure(target, socket.error());
            continue;
        }
        auto greeting = std::make_unique<Greeting>(loop_, *this, *target.transport, std::move(*socket),
                                                   psk_tls::new_client(credential_));
        attempts_.push_back({std::move(target), std::move(greeting)});
        next_attempt_.start(loop_, Clock::now() + between_attempts, [this] { dial_next(); });
        return;
    }
}

bool Dialer::step() {
    if (!running_) return false;
    if (attempts_.empty()) dial_next();
    for (auto attempt = attempts_.begin(); attempt != attempts_.end(); ++attempt) {
        Connection connection;
        const auto connected = advance(attempt, connection);
        if (!connected) {
            note_failure(attempt->target, connected.error());
            // Once the peer itself has answered, another way to it would get the same answer.
            if (attempt->greeted && connected.error().code != Errc::exhausted) untried_.clear();
            attempts_.erase(attempt);
            dial_next();
            return true;
        }
        if (*connected) {
            finish(std::move(connection));
            return true;
        }
    }
    if (!attempts_.empty()) return false;
    finish(std::unexpected(failures_));
    return true;
}

Result<bool> Dialer::advance(std::list<Attempt>::iterator attempt, Connection& connection) {
    Greeting& greeting = *attempt->greeting;
    const bool needs_encryption = greeting.needs_encryption(settings_.encryption);
    if (!attempt->greeted) {
        BATON_LET(proved, greeting.prove_key());
        if (!proved) return false;
        // The peer keeps only the newest connection of a link, so only one may say hello.
        attempts_.remove_if([&](const Attempt& other) { return &other != &*attempt; });
        next_attempt_.stop();
        greeting.say(encode_versioned(Hello{settings_.name, link_, needs_encryption}));
        attempt->greeted = true;
    }
    BATON_LET(answer, greeting.hear());
    if (!answer) return false;
    BATON_LET(welcome, decode_versioned<Welcome>(*answer, "greeting"));
    BATON_TRY(wire::result_of(welcome.status, welcome.message));
    BATON_LET(channel, greeting.finish(welcome.encrypted || needs_encryption, Side::dialer));
    connection = {attempt->target.transport, std::move(channel), welcome.epoch};
    return true;
}

void Dialer::note_failure(const Target& target, const Error& error) {
    if (error.code != Errc::unavailable) failures_.code = error.code;
    failures_.message += std::format("{}{} {}: {}", failures_.message.empty() ? "" : "; ", target.transport->name(),
                                     printable(target.address), error.message);
}

void Dialer::finish(Result<Connection> result) {
    stop();
    done_(std::move(result));
}

}  // namespace baton::transfer
