#include "transfer/staged/library.hpp"

#include <csignal>
#include <mutex>

#include "base/address.hpp"
#include "base/error.hpp"
#include "transfer/staged/staged_channel.hpp"
#include "transfer/tcp/transport.hpp"

namespace baton::transfer::staged {

Result<std::string> LibraryTransport::load() const {
    static std::mutex mutex;
    static std::string_view loaded;
    static std::string description;
    const std::scoped_lock lock(mutex);
    if (loaded == name()) return description;
    // NIXL brings a UCX of its own, and each copy rewrites the process's calls that map memory.
    if (!loaded.empty()) {
        return fail(Errc::incompatible, "this process has loaded {}, so it cannot load {}; use one of them", loaded,
                    name());
    }
    // UCX takes this signal for its debug log as it is loaded.
    struct sigaction hang_up{};
    sigaction(SIGHUP, nullptr, &hang_up);
    const Result<std::string> result = library_.load();
    sigaction(SIGHUP, &hang_up, nullptr);
    if (!result) {
        return fail(Errc::unavailable, "cannot load {} ({}); {}", name(), result.error().message,
                    library_.how_to_install);
    }
    loaded = name();
    return description = *result;
}

std::vector<TransportStatus> LibraryTransport::probe() const {
    const Result<std::string> loaded = load();
    return {{std::string(name()), loaded.has_value(), loaded ? *loaded : loaded.error().message}};
}

Result<Listening> LibraryTransport::listen(const AgentOptions& options) const {
    if (options.encryption == Encryption::always) {
        return fail(Errc::invalid_argument, "{} cannot encrypt; use tcp, or do not ask for encryption", name());
    }
    BATON_TRY(load());
    return tcp::transport().listen(options);
}

Result<> LibraryTransport::may_dial(const std::string& address, bool from_loopback) const {
    BATON_LET(parsed, Address::parse(address));
    if (!from_loopback || parsed.is_loopback()) return {};
    return fail(Errc::unavailable, "{} would have to listen on the network, and this agent's host is loopback", name());
}

Result<Fd> LibraryTransport::dial(const std::string& address) const { return tcp::transport().dial(address); }

Result<std::unique_ptr<Channel>> LibraryTransport::open(std::unique_ptr<TlsChannel> session, Side /*side*/) const {
    return open_channel(name(), library_.open, std::move(session));
}

}  // namespace baton::transfer::staged
