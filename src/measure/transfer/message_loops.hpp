#pragma once

#include <cstdint>

#include "base/error.hpp"
#include "measure/transfer/plan.hpp"

/// The timed loops for small messages, which any library can be put through. Messages are numbered from 1, and go
/// through a port (see ports.hpp), which has:
///
///     bool post(n)             sends message n
///     bool signal(n)           sends message n, and asks for an answer
///     std::uint64_t heard()    makes progress, and gives the number of the last signal that has arrived
///     bool intact(after, n)    whether the messages that came after signal `after`, up to signal n, are right
namespace baton::perf {

/// A signal that ends the test, and an answer that says that a message was wrong.
inline constexpr std::uint64_t last_signal = std::uint64_t{1} << 62;
inline constexpr std::uint64_t damage_signal = last_signal + 1;

inline constexpr std::chrono::seconds patience(10);

/// Spins until `done`, or gives up once it has been at it for `patience`. A short wait reads no clock.
bool spin_until(auto done) {
    Time deadline;
    for (std::uint64_t spins = 1; !done(); ++spins) {
        if (spins % 65536 != 0) [[likely]] {
            continue;
        }
        if (deadline == Time{}) deadline = Clock::now() + patience;
        if (Clock::now() > deadline) return false;
    }
    return true;
}

inline std::unexpected<Error> peer_is_silent() { return fail(Errc::unavailable, "the peer stopped answering"); }
inline std::unexpected<Error> message_is_wrong() { return fail(Errc::internal, "a message was lost or damaged"); }

/// The side that sends and times.
template <class Port>
class Caller {
public:
    explicit Caller(Port& port) : port_(port) {}

    /// One-way times: half of each round trip.
    Result<Timings> latency(const Rounds& rounds) {
        return run_rounds(rounds, [&](Timings& timings) -> Result<> {
            if (!port_.signal(++sent_)) return peer_is_silent();
            const Time start = Clock::now();
            const Time end = start + std::chrono::milliseconds(rounds.milliseconds);
            Time last = start;
            std::uint64_t trips = 0;
            for (; last < end; ++trips) {
                BATON_TRY(await_answer());
                if (!port_.signal(++sent_)) return peer_is_silent();
                // The clock is read and the sample stored while the message is in flight, so they add nothing to it.
                const Time now = Clock::now();
                timings.sample(now - std::exchange(last, now), 2);
            }
            timings.end_round(last - start, 2 * trips);
            return await_answer();
        });
    }

    /// The time from one message of a stream to the next. A round lasts until its last message has been answered.
    Result<Timings> rate(const Rounds& rounds) {
        constexpr std::uint64_t batch = 1024;
        return run_rounds(rounds, [&](Timings& timings) -> Result<> {
            const std::uint64_t first = sent_;
            const Time start = Clock::now();
            for (Time last = start; last < start + std::chrono::milliseconds(rounds.milliseconds);) {
                for (std::uint64_t n = sent_ + 1, end = n + batch; n < end; ++n) {
                    if (!port_.post(n)) return peer_is_silent();
                }
                sent_ += batch;
                const Time now = Clock::now();
                timings.sample(now - std::exchange(last, now), batch);
            }
            if (!port_.signal(++sent_)) return peer_is_silent();
            BATON_TRY(await_answer());
            timings.end_round(Clock::now() - start, sent_ - first);
            return {};
        });
    }

    /// Lets the other side's echo() return.
    Result<> finish() {
        if (port_.signal(last_signal) && spin_until([&] { return port_.heard() == last_signal; })) return {};
        return peer_is_silent();
    }

private:
    Result<> await_answer() {
        std::uint64_t answer = 0;
        if (!spin_until([&] { return (answer = port_.heard()) >= sent_; })) return peer_is_silent();
        if (answer != sent_) return message_is_wrong();
        return {};
    }

    Port& port_;
    std::uint64_t sent_ = 0;
};

/// Runs a whole test against echo().
Result<Timings> time_messages(auto& port, const Plan& plan) {
    Caller caller(port);
    BATON_LET(timings, plan.times_latency() ? caller.latency(plan.rounds) : caller.rate(plan.rounds));
    BATON_TRY(caller.finish());
    return std::move(timings);
}

/// The other side: checks what arrives, and answers each signal with the same number.
Result<> echo(auto& port) {
    for (std::uint64_t last = 0; last != last_signal;) {
        std::uint64_t next = 0;
        if (!spin_until([&] { return (next = port.heard()) != last; })) return peer_is_silent();
        const bool intact = next == last_signal || port.intact(last, next);
        if (!port.signal(intact ? next : damage_signal)) return peer_is_silent();
        if (!intact) return message_is_wrong();
        last = next;
    }
    return {};
}

}  // namespace baton::perf
