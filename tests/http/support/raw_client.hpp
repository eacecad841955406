#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace baton::http::testing {

/// A blocking socket to a port on loopback, for saying exactly what goes on the wire. Throws if a wait is too long.
class RawClient {
public:
    RawClient();
    explicit RawClient(std::uint16_t port) : RawClient() { connect(port); }

    void connect(std::uint16_t port);
    void send(std::string_view bytes);

    /// What came up to and including `marker`.
    std::string read_through(std::string_view marker);
    std::string read_to_end();

    void close() { socket_ = Fd(); }

private:
    bool read_more();

    Fd socket_;
    std::string unread_;
};

}  // namespace baton::http::testing
