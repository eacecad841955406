#include "transfer/shm/transport.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/random.hpp"
#include "transfer/memory/mapping.hpp"
#include "transfer/shm/ring_channel.hpp"

namespace baton::transfer::shm {
namespace {

/// Opens a socket and binds or connects it to an abstract name. Such a name goes away with its process, and is known
/// throughout one network namespace.
Result<Fd> open_socket(std::string_view name, int (*attach)(int, const sockaddr*, socklen_t)) {
    const std::string full = std::format("{}baton-{}", '\0', name);
    sockaddr_un address{.sun_family = AF_UNIX};
    const std::size_t length = offsetof(sockaddr_un, sun_path) + full.copy(address.sun_path, sizeof address.sun_path);
    Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket || attach(socket.get(), reinterpret_cast<sockaddr*>(&address), static_cast<socklen_t>(length)) != 0) {
        if (errno == ECONNREFUSED) return fail(Errc::unavailable, "not running in this host's network namespace");
        return fail_errno("cannot open a Unix socket");
    }
    return socket;
}

class SharedMemory final : public Transport {
public:
    [[nodiscard]] std::string_view name() const override { return "shm"; }
    [[nodiscard]] Capabilities capabilities() const override { return {.fences_puts = false}; }
    [[nodiscard]] bool is_local() const override { return true; }

    [[nodiscard]] std::vector<TransportStatus> probe() const override {
        auto memory = listen({}).and_then([](auto&&) { return Mapping::create(huge_page_bytes, Sharing::read_only); });
        if (!memory) {
            return {{"shm", false, memory.error().message + "; allow memfd_create and Unix sockets in this sandbox"}};
        }
        const bool huge = memory->commit().value_or(false);
        return {{"shm", true,
                 std::format("rings and mapped memory, with {} stores, to peers in this network namespace",
                             streaming_instructions())},
                {"shm-huge-pages", huge,
                 huge ? "allocated memory lies in 2 MiB pages"
                      : "allocated memory lies in small pages, which slows small blocks; it needs Linux 6.1, and "
                        "/sys/kernel/mm/transparent_hugepage/shmem_enabled other than \"deny\""}};
    }

    [[nodiscard]] Result<Listening> listen(const AgentOptions& /*options*/) const override {
        BATON_TRY(Mapping::create(1, Sharing::read_only));
        const std::string address = random_id();
        BATON_LET(socket, open_socket(address, ::bind));
        if (::listen(socket.get(), SOMAXCONN) != 0) return fail_errno("cannot listen on a Unix socket");
        return Listening{std::move(socket), {address}};
    }

    [[nodiscard]] Result<Fd> dial(const std::string& address) const override { return open_socket(address, ::connect); }

    [[nodiscard]] bool needs_encryption(int /*socket*/, Encryption /*policy*/) const override { return false; }

    [[nodiscard]] Result<std::unique_ptr<Channel>> open(std::unique_ptr<TlsChannel> session, Side side) const override {
        return open_ring_channel(session->release(), side);
    }
};

}  // namespace

const Transport& transport() {
    static const SharedMemory instance;
    return instance;
}

}  // namespace baton::transfer::shm
