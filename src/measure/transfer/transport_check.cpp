#include "measure/transfer/transport_check.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "measure/transfer/block_loops.hpp"

namespace baton::perf {
namespace {

/// Transports that a build may lack, with what to do instead.
constexpr std::array<std::pair<std::string_view, std::string_view>, 2> optional_transports{{
    {"ucx", "use shm on one host and tcp between hosts"},
    {"nixl", "programs written for NIXL can run on shm and tcp, through baton.nixl"},
}};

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

}  // namespace

std::vector<TransportStatus> check_transports() {
    std::vector<TransportStatus> statuses = probe_transports();
    for (TransportStatus& status : statuses) {
        if (!status.available) continue;
        if (const Result<> worked = round_trip(status.name); !worked) {
            status = {status.name, false, "a trial transfer failed: " + worked.error().message};
        }
    }
    for (const auto& [name, instead] : optional_transports) {
        if (std::ranges::contains(statuses, name, &TransportStatus::name)) continue;
        statuses.push_back({std::string(name), false, std::format("not in this build; {}", instead)});
    }
    return statuses;
}

}  // namespace baton::perf
