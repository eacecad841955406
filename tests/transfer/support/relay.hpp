#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "base/address.hpp"
#include "base/fd.hpp"

namespace baton::test {

/// A TCP socket on loopback that takes connections, or that only holds its port.
Fd loopback_socket(const std::string& host, bool listening);

/// Stands between a dialer and an agent on loopback, one connection at a time, and does what a bad network does.
class Relay {
public:
    enum class Fault : std::uint8_t { none, reset, drop, flip };

    /// `metadata` is the agent's, and lists one TCP address.
    explicit Relay(const std::string& metadata);

    /// The same, with the relay's address in its place.
    [[nodiscard]] const std::string& metadata() const { return metadata_; }

    /// Once this many more bytes have passed either way: resets the connection, drops all that follows, or flips a bit.
    void arm(Fault fault, std::size_t after_bytes);

    /// All that has passed.
    std::string seen();

private:
    void serve(const std::stop_token& stop, const Address& target);
    bool forward(int from, int to);

    Fd listener_;
    std::string metadata_;
    std::mutex mutex_;
    std::string seen_;
    Fault fault_ = Fault::none;
    std::size_t fault_at_ = 0;
    std::jthread thread_;
};

}  // namespace baton::test
