#include "transfer/staged/quarantine.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <mutex>

namespace baton::transfer::staged {

void quarantine(Fd socket, Exposed memory) {
    struct Held {
        std::mutex mutex;
        std::vector<std::pair<Fd, Exposed>> connections;
    };
    // Never destroyed, since an agent may outlive main().
    static Held& held = *new Held;

    shutdown(socket.get(), SHUT_WR);
    const std::scoped_lock lock(held.mutex);
    held.connections.emplace_back(std::move(socket), std::move(memory));
    std::erase_if(held.connections, [](const auto& connection) {
        pollfd closed{connection.first.get(), POLLRDHUP, 0};
        return poll(&closed, 1, 0) == 1;
    });
}

}  // namespace baton::transfer::staged
