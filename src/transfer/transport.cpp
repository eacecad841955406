#include "transfer/transport.hpp"

#include <algorithm>
#include <array>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "transfer/shm/transport.hpp"
#include "transfer/tcp/transport.hpp"

namespace baton {

std::span<const transfer::Transport* const> transfer::all_transports() {
    static const std::array all{&shm::transport(), &tcp::transport()};
    return all;
}

Result<std::vector<const transfer::Transport*>> transfer::choose_transports(std::vector<std::string> names) {
    const bool from_environment = names.empty();
    if (from_environment) names = environment::transports();
    const bool everything = names.empty();
    std::vector<const Transport*> chosen;
    std::string known;
    for (const Transport* transport : all_transports()) {
        if (std::erase(names, transport->name()) > 0 || everything) chosen.push_back(transport);
        known += std::format("{}{}", known.empty() ? "" : ", ", transport->name());
    }
    if (!names.empty()) {
        return fail(Errc::invalid_argument, "{} names the transport \"{}\", and this build has only: {}",
                    from_environment ? "BATON_TRANSPORTS" : "the list of transports", names[0], known);
    }
    return chosen;
}

std::vector<TransportStatus> probe_transports() {
    const auto chosen = transfer::choose_transports({});
    std::vector<TransportStatus> statuses;
    for (const transfer::Transport* transport : transfer::all_transports()) {
        for (TransportStatus& status : transport->probe()) {
            if (!chosen) {
                status = {status.name, false, chosen.error().message};
            } else if (!std::ranges::contains(*chosen, transport)) {
                status = {status.name, false, "BATON_TRANSPORTS leaves it out; unset that variable"};
            }
            statuses.push_back(std::move(status));
        }
    }
    return statuses;
}

}  // namespace baton
