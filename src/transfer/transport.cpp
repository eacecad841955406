#include "transfer/transport.hpp"

#include <algorithm>
#include <array>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "transfer/device/device.hpp"
#include "transfer/nixl/transport.hpp"
#include "transfer/shm/transport.hpp"
#include "transfer/tcp/transport.hpp"
#include "transfer/ucx/transport.hpp"

namespace baton {

std::span<const transfer::Transport* const> transfer::all_transports() {
    static const std::array all{&shm::transport(), &ucx::transport(), &nixl::transport(), &tcp::transport()};
    return all;
}

bool transfer::loads_library(std::string_view name) {
    return std::ranges::any_of(all_transports(), [&](const Transport* transport) {
        return transport->name() == name && transport->loads_library();
    });
}

Result<transfer::TransportChoice> transfer::choose_transports(std::vector<std::string> names) {
    const bool from_environment = names.empty();
    if (from_environment) names = environment::transports();
    const bool everything = names.empty();
    TransportChoice choice{.cuda = std::erase(names, "cuda") > 0 || everything, .by_name = !everything};
    std::string known = "cuda";
    for (const Transport* transport : all_transports()) {
        if (std::erase(names, transport->name()) > 0 || (everything && !transport->loads_library()) ||
            (choice.cuda && transport->is_local())) {
            choice.transports.push_back(transport);
        }
        known += std::format(", {}", transport->name());
    }
    if (!names.empty()) {
        return fail(Errc::invalid_argument, "{} names the transport \"{}\", and this build has only: {}",
                    from_environment ? "BATON_TRANSPORTS" : "the list of transports", names[0], known);
    }
    return choice;
}

Result<Capabilities> capabilities_of(std::string_view transport) {
    // The connections of "cuda" are those of "shm", which this chooses for it.
    BATON_LET(choice, transfer::choose_transports({std::string(transport)}));
    return choice.transports.front()->capabilities();
}

std::vector<TransportStatus> probe_transports() {
    const auto choice = transfer::choose_transports({});
    std::vector<TransportStatus> statuses;
    const auto add = [&](TransportStatus status, bool chosen) {
        if (!chosen) {
            status.available = false;
            status.reason = choice ? transfer::left_out : choice.error().message;
        }
        statuses.push_back(std::move(status));
    };
    for (const transfer::Transport* transport : transfer::all_transports()) {
        const bool chosen = choice && std::ranges::contains(choice->transports, transport);
        if (chosen || !transport->loads_library()) {
            for (TransportStatus& status : transport->probe()) add(std::move(status), chosen);
        } else {
            statuses.push_back({std::string(transport->name()), false, "it is loaded only when chosen by name"});
        }
    }
    const Result<std::string> devices = transfer::describe_devices();
    add({"cuda", devices.has_value(), devices ? *devices : devices.error().message}, choice && choice->cuda);
    return statuses;
}

}  // namespace baton
