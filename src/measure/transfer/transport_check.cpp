#include "measure/transfer/transport_check.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "measure/transfer/blocks.hpp"

namespace baton::perf {
namespace {

/// Transports that a build may lack, with what to do instead.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> optional_transports{{
    {"cuda", "KV on a GPU is moved through host memory"},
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
Result<> round_trip(const AgentOptions& options) {
    constexpr std::size_t size = 64 << 10;
    const TransferOptions soon{.timeout = std::chrono::seconds(5)};
    BATON_LET(owner, Agent::create(options));
    BATON_LET(caller, Agent::create(options));
    BATON_LET(remote, owner.allocate(size, Access::read_write));
    BATON_LET(sent, caller.allocate(size, Access::none));
    BATON_LET(returned, caller.allocate(size, Access::none));
    fill_pool(sent.bytes(), 1);
    BATON_LET(peer, caller.connect(owner.metadata()));
    BATON_TRY(peer.write({sent.all()}, {remote.all()}, soon).wait());
    BATON_TRY(peer.read({returned.all()}, {remote.all()}, soon).wait());
    if (!std::ranges::equal(sent.bytes(), returned.bytes())) return fail(Errc::internal, "wrong bytes arrived");
    return {};
}

}  // namespace

std::vector<TransportStatus> check_transports() {
    std::vector<TransportStatus> statuses = probe_transports();
    for (TransportStatus& status : statuses) {
        if (!status.available) continue;
        if (const Result<> worked = round_trip(options_for(status.name)); !worked) {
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
