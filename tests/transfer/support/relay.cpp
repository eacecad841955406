#include "transfer/support/relay.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>

#include "transfer/connect/metadata.hpp"
#include "transfer/support/host.hpp"

namespace baton::test {
namespace {

constexpr int look_for_stop_ms = 5;
constexpr int on = 1;

}  // namespace

Fd loopback_socket(const std::string& host, bool listening) {
    const Address address = must(Address::parse(host));
    Fd made(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(made.get(), address.get(), address.length()) != 0 || (listening && listen(made.get(), SOMAXCONN) != 0)) {
        must(Result<>(fail_errno("cannot listen on " + host)));
    }
    return made;
}

Relay::Relay(const std::string& metadata) {
    transfer::Metadata parsed = must(transfer::decode_metadata(metadata));
    const Address target = must(Address::parse(parsed.endpoints.at(0).address));
    listener_ = loopback_socket(target.host(), true);
    parsed.endpoints[0].address = Address::of_socket(listener_.get()).to_string();
    metadata_ = transfer::encode_metadata(parsed);
    thread_ = std::jthread([this, target](const std::stop_token& stop) {
        for (pollfd waiting{listener_.get(), POLLIN, 0}; !stop.stop_requested();) {
            if (poll(&waiting, 1, look_for_stop_ms) == 1) serve(stop, target);
        }
    });
}

void Relay::arm(Fault fault, std::size_t after_bytes) {
    const std::scoped_lock lock(mutex_);
    fault_ = fault;
    fault_at_ = seen_.size() + after_bytes;
}

std::string Relay::seen() {
    const std::scoped_lock lock(mutex_);
    return seen_;
}

void Relay::serve(const std::stop_token& stop, const Address& target) {
    const Fd dialer(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const Fd agent(socket(target.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(agent.get(), target.get(), target.length()) != 0) return;
    std::array<pollfd, 2> ends{{{dialer.get(), POLLIN, 0}, {agent.get(), POLLIN, 0}}};
    for (const pollfd& end : ends) {
        const linger reset_on_close{.l_onoff = 1, .l_linger = 0};
        setsockopt(end.fd, SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof reset_on_close);
        setsockopt(end.fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
    while (!stop.stop_requested()) {
        poll(ends.data(), ends.size(), look_for_stop_ms);
        for (const int side : {0, 1}) {
            if (ends[side].revents != 0 && !forward(ends[side].fd, ends[1 - side].fd)) return;
        }
    }
}

bool Relay::forward(int from, int to) {
    std::array<char, 64 * kib> bytes;
    const ssize_t count = recv(from, bytes.data(), bytes.size(), 0);
    if (count <= 0) return false;
    {
        const std::scoped_lock lock(mutex_);
        const std::size_t before = seen_.size();
        seen_.append(bytes.data(), count);
        if (fault_ != Fault::none && seen_.size() > fault_at_) {
            if (fault_ == Fault::drop) return true;
            if (std::exchange(fault_, Fault::none) == Fault::reset) return false;
            bytes[fault_at_ - before] ^= 0x10;
        }
    }
    return send(to, bytes.data(), count, MSG_NOSIGNAL) == count;
}

}  // namespace baton::test
