#include "cli/configured_worker.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/address.hpp"
#include "base/error.hpp"
#include "cli/flag_values.hpp"
#include "cli/layout.hpp"

namespace baton::cli {
namespace {

/// Where a worker on `own_host` finds the router.
Result<std::string> router_url(const cluster::FrontSettings& router, const std::string& own_host) {
    const http::Url url{local_host_for(router.host), router.port};
    const bool is_wildcard = url.host != router.host;
    const auto own = Address::resolve(own_host, 0);
    if (url.port == 0 || (is_wildcard && own && !own->front().is_loopback())) {
        return fail(Errc::invalid_argument, "hostname and port say {}, where no worker can find a router; give --join",
                    host_and_port(router.host, router.port));
    }
    return url.to_string();
}

/// Whether the file's router will dial a worker that listens here.
bool is_listed(const Setup& setup, const cluster::FrontSettings& own) {
    return std::ranges::any_of(setup.servers, [&](const Servers& servers) {
        return std::ranges::contains(servers.urls, http::Url{own.host, own.port});
    });
}

Result<Flags> own_flags(const Setup& setup, const Flags& typed) {
    const auto role = typed.find("--role");
    if (role != typed.end() || !setup.has_sections) {
        show_notes(setup);
        const std::string name = role != typed.end() ? role->second : "both";
        return lay_out_one(*std::ranges::find(setup.servers, name, &Servers::role), typed);
    }
    const auto rank = environment::rank();
    if (!rank) {
        return fail(Errc::invalid_argument,
                    "the file describes several workers; give --role, or start them all with mpirun or srun");
    }
    if (rank->index == 0) show_notes(setup);
    return lay_out_rank(setup, typed, *rank);
}

}  // namespace

Result<> become_worker(const std::filesystem::path& file, Flags typed) {
    BATON_LET(setup, read_setup(file));
    const auto model = typed.extract("MODEL");
    typed.erase("--config");
    BATON_LET(flags, own_flags(setup, typed));
    if (flags.empty()) return {};

    Flags front = front_flags(setup.router);
    if (setup.has_sections) {
        // In a cluster's file the address is the router's.
        const cluster::FrontSettings own = front_settings(flags);
        const bool has_a_way = flags.contains("--join") || flags.contains("--etcd") || front.contains("--etcd");
        if (!has_a_way && flags.contains("--port") && is_listed(setup, own)) {
            flags["--behind-router"] = "true";
        } else if (!has_a_way) {
            BATON_LET(url, router_url(front_settings(front), own.host));
            flags["--join"] = url;
        }
        front.erase("--host");
        front.erase("--port");
    }
    flags.merge(front);
    if (const auto key = flags.extract("--api-key")) environment::set_api_key(key.mapped());

    std::vector<std::string> words = command_line({environment::executable(), "worker"}, flags);
    const std::string& name = model ? model.mapped() : setup.model;
    if (!name.empty()) words.insert(words.end(), {"--", name});
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    execv(arguments.front(), arguments.data());
    return fail_errno("cannot start the worker");
}

}  // namespace baton::cli
