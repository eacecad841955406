#include "measure/transfer/transport_check.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/child_process.hpp"
#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "measure/transfer/block_loops.hpp"
#include "transfer/transport.hpp"

namespace baton::perf {
namespace {

constexpr std::chrono::seconds time_for_a_library{20};

/// A probe's name is a transport's, or that and a feature, as in "tcp-ipv6".
AgentOptions options_for(const std::string& probe) {
    AgentOptions options{.transports = {probe.substr(0, probe.find('-'))}};
    if (probe.ends_with("-ipv6")) options.host = "::1";
    return options;
}

/// Writes some bytes to another agent and reads them back.
Result<> round_trip(const std::string& probe) {
    const Plan plan{.workload = {.pool_bytes = 64 << 10}, .memory = probe == "cuda" ? "device" : "baton"};
    const TransferOptions soon{.timeout = std::chrono::seconds(5)};
    BATON_LET(owner, Agent::create(options_for(probe)));
    BATON_LET(caller, Agent::create(options_for(probe)));
    BATON_LET(remote, Pool::create(owner, plan));
    BATON_LET(sent, Pool::create(caller, plan));
    BATON_LET(returned, Pool::create(caller, plan));
    BATON_TRY(carry_out({PoolOrder::fill, 1}, plan, sent.view()));
    BATON_LET(peer, caller.connect(owner.metadata()));
    BATON_TRY(peer.write({sent.region.all()}, {remote.region.all()}, soon).wait());
    BATON_TRY(peer.read({returned.region.all()}, {remote.region.all()}, soon).wait());
    return carry_out({PoolOrder::check, 1, plan.workload.pool_bytes}, plan, returned.view());
}

/// The same in another process, because a library cannot be unloaded, and UCX and NIXL cannot share a process.
Result<> round_trip_apart(const std::string& transport) {
    const Fd output(memfd_create("output", MFD_CLOEXEC));
    if (!output) return fail_errno("cannot create a file for a trial's output");
    BATON_LET(child, ChildProcess::start({.command = {environment::executable(), "perf", "kv_blocks", "--transport",
                                                      transport, "--pool=1MiB", "--rounds=1", "--warm-up=0"},
                                          .output = output.get(),
                                          .errors = output.get()}));
    const Time deadline = Clock::now() + time_for_a_library;
    while (!child.poll() && Clock::now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (!child.poll()) return fail(Errc::timed_out, "a trial transfer took over {} s", time_for_a_library.count());
    if (child.poll() == 0) return {};
    std::ifstream lines(std::format("/dev/fd/{}", output.get()));
    constexpr std::string_view prefix = "error: ";
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with(prefix)) return fail(Errc::unavailable, "{}", line.substr(prefix.size()));
    }
    return fail(Errc::unavailable, "a trial transfer ended with status {}", child.wait());
}

TransportStatus check_library(const std::string& name) {
    const std::vector<std::string> chosen = environment::transports();
    if (!chosen.empty() && !std::ranges::contains(chosen, name)) return {name, false, transfer::left_out};
    const Result<> worked = round_trip_apart(name);
    return {name, worked.has_value(), worked ? "used only when chosen by name" : worked.error().message};
}

}  // namespace

std::vector<TransportStatus> check_transports() {
    std::vector<TransportStatus> statuses = probe_transports();
    for (TransportStatus& status : statuses) {
        if (transfer::loads_library(status.name)) {
            status = check_library(status.name);
        } else if (const Result<> worked = status.available ? round_trip(status.name) : Result<>(); !worked) {
            status = {status.name, false, "a trial transfer failed: " + worked.error().message};
        }
    }
    return statuses;
}

}  // namespace baton::perf
