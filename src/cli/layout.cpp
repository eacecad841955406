#include "cli/layout.hpp"

#include <algorithm>

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/machine.hpp"
#include "cli/flag_values.hpp"
#include "cli/worker_plan.hpp"

namespace baton::cli {
namespace {

/// One worker of a setup.
struct Place {
    const Servers* servers = nullptr;
    std::uint32_t index = 0;
    const Flags* typed = nullptr;

    [[nodiscard]] const http::Url* url() const {
        return index < servers->urls.size() ? &servers->urls[index] : nullptr;
    }
    [[nodiscard]] std::string host() const { return url() != nullptr ? url()->host : ""; }
    [[nodiscard]] std::uint32_t devices() const { return std::max(servers->span, 1U); }
};

Flags flags_of(const Place& place) {
    Flags flags = *place.typed;
    flags.insert(place.servers->flags.begin(), place.servers->flags.end());
    flags.emplace("--role", place.servers->role);
    if (const http::Url* url = place.url())
        flags.insert({{"--host", url->host}, {"--port", std::to_string(url->port)}});
    return flags;
}

Result<PlannedWorker> wish_of(const Place& place, const Flags& flags) {
    const model::DeviceOptions options = device_options(flags);
    BATON_LET(devices, model::find_devices(options));
    PlannedWorker worker{.devices = devices, .span = place.servers->span, .keeps_layers = options.layers.has_value()};
    const bool overridden = place.typed->contains("--device") || place.typed->contains("--tensor-split");
    if (!overridden && worker.span > std::max<std::size_t>(devices.size(), 1)) {
        return fail(Errc::invalid_argument, "{}: a worker would span {} devices, and has only {}",
                    place.servers->span_origin, worker.span, model::device_list(devices));
    }
    if (!options.shares.empty()) worker.span = options.shares.size();
    if (options.split_mode == model::SplitMode::none) worker.span = 1;
    return worker;
}

/// In the order of `places`, which are all on this machine.
Result<std::vector<Launch>> share_machine(std::span<const Place> places) {
    std::vector<Launch> launches;
    std::vector<PlannedWorker> plan;
    for (const Place& place : places) {
        launches.push_back({std::format("{}-{}", place.servers->role, place.index), flags_of(place)});
        BATON_LET(wish, wish_of(place, launches.back().flags));
        plan.push_back(std::move(wish));
    }
    plan_workers(plan, machine::cores());
    for (std::size_t i = 0; i < plan.size(); ++i) {
        launches[i].flags["--device"] = model::device_list(plan[i].devices);
        launches[i].flags.emplace("--threads", std::to_string(plan[i].threads));
    }
    return launches;
}

/// What is spare goes to the last, the prefill workers, which can use it best.
void put_prefill_last(std::vector<Place>& places) {
    std::ranges::stable_partition(places, [](const Place& place) { return place.servers->role != "prefill"; });
}

bool is_this_machine(const http::Url& url) {
    const auto addresses = Address::resolve(url.authority(), 0);
    if (!addresses) return false;
    const Address& address = addresses->front();
    if (address.is_loopback() || address.is_wildcard()) return true;
    const auto any = Address::parse(address.family() == AF_INET ? "0.0.0.0:1" : "[::]:1");
    return any && std::ranges::contains(any->reachable_at(), address.host(), &Address::host);
}

}  // namespace

Result<std::vector<Launch>> lay_out_here(const Setup& setup, std::span<const Flags, 3> typed) {
    std::vector<Place> places;
    for (std::size_t role = 0; role < typed.size(); ++role) {
        const Servers& servers = setup.servers.at(role);
        for (std::uint32_t index = 0; index < servers.count; ++index) {
            const http::Url* url = places.emplace_back(&servers, index, &typed[role]).url();
            if (url == nullptr || is_this_machine(*url)) continue;
            return fail(Errc::invalid_argument,
                        "{}: {} is not this machine. For several machines, run `baton router -c` on one, and `baton "
                        "worker -c` under mpirun or srun",
                        servers.urls_origin, url->host);
        }
    }
    put_prefill_last(places);
    return share_machine(places);
}

Result<Flags> lay_out_rank(const Setup& setup, const Flags& typed, environment::Rank rank) {
    std::vector<Place> places;
    std::uint32_t devices = 0;
    for (const Servers& servers : setup.servers) {
        for (std::uint32_t index = 0; index < servers.count; ++index) {
            devices += places.emplace_back(&servers, index, &typed).devices();
        }
    }
    if (rank.size != places.size() && rank.size != devices) {
        return fail(Errc::invalid_argument, "there are {} ranks, and num_instances adds up to {} workers{}", rank.size,
                    places.size(), devices == places.size() ? "" : std::format(" on {} devices", devices));
    }
    const Place* found = nullptr;
    std::uint32_t first_rank = 0;
    for (const Place& place : places) {
        if (first_rank == rank.index) found = &place;
        first_rank += rank.size == devices ? place.devices() : 1;
    }
    if (found == nullptr) return Flags();

    const Place own = *found;
    std::erase_if(places, [&](const Place& place) { return place.host() != own.host(); });
    put_prefill_last(places);
    BATON_LET(launches, share_machine(places));
    return std::ranges::find(launches, std::format("{}-{}", own.servers->role, own.index), &Launch::name)->flags;
}

Result<Flags> lay_out_one(const Servers& servers, const Flags& typed) {
    // Only the flags can say which of several it is.
    const Place place{&servers, servers.urls.size() == 1 ? 0 : max_workers_of_a_role, &typed};
    if (servers.span == 0) return flags_of(place);
    return share_machine({&place, 1}).transform([](const auto& launches) { return launches.front().flags; });
}

}  // namespace baton::cli
