#pragma once

#include <ucs/type/status.h>

#include <functional>
#include <source_location>

#include "base/codec.hpp"
#include "base/fd.hpp"
#include "job.hpp"
#include "measure/transfer/message_loops.hpp"

/// UCX in the loops of `baton perf`. Each process runs one test and ends, so nothing of UCX's is closed.
namespace baton::perf {

/// This process's end of a socket to the other.
class Side {
public:
    Side(Fd socket, bool drives) : socket_(std::move(socket)), drives_(drives) {}

    [[nodiscard]] bool drives() const { return drives_; }

    /// What hear() does while it waits: UCX answers a peer only while it is being called.
    void while_waiting(std::function<void()> progress) { progress_ = std::move(progress); }

    template <class T>
    Result<> say(const T& value) {
        return send(codec::encode(value));
    }

    template <class T>
    Result<T> hear() {
        BATON_LET(bytes, receive());
        return codec::decode<T>(bytes).value();
    }

    /// Gives the other side `mine`, and returns what it gave.
    template <class T>
    Result<T> exchange(const T& mine) {
        BATON_TRY(say(mine));
        return hear<T>();
    }

    /// Times the job's messages, or echoes them.
    Result<> run_messages(auto& port, const Job& job, const Reporter& report) {
        BATON_TRY(exchange(true));
        if (drives_) {
            BATON_LET(timings, time_messages(port, job.plan));
            report({job.transport, job.method, "", job.plan.sizes.at(0), 1, std::move(timings)});
        } else {
            BATON_TRY(echo(port));
        }
        BATON_TRY(exchange(true));
        return {};
    }

private:
    Result<> send(std::string_view bytes);
    Result<std::string> receive();

    Fd socket_;
    bool drives_;
    std::function<void()> progress_ = [] {};
};

/// Puts into mapped memory need no call on the receiving side, here as in Baton.
template <class Wire>
struct MappedPuts {
    bool put(std::uint64_t offset, std::string_view bytes) { return wire.put(offset, bytes); }
    void fence() { wire.fence(); }
    void progress() {}

    Wire& wire;
};

/// Ends the process unless a call that sets UCX up has worked.
void require(ucs_status_t status, std::source_location where = std::source_location::current());

Result<> run_ucp(Side& side, const Job& job, const Reporter& report);
Result<> run_uct(Side& side, const Job& job, const Reporter& report);

}  // namespace baton::perf
