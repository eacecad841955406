#pragma once

#include <string>
#include <vector>

#include "transfer/staged/endpoint.hpp"
#include "transfer/transport.hpp"

namespace baton::transfer::staged {

/// A transport that finds its peer as "tcp" does, and then leaves the bytes to a library.
class LibraryTransport final : public Transport {
public:
    struct Library {
        std::string_view name;
        /// Called until it has succeeded, by one thread at a time. It says what it has loaded.
        Result<std::string> (*load)();
        std::string_view how_to_install;
        Opener open;
        Capabilities capabilities;
    };

    explicit LibraryTransport(const Library& library) : library_(library) {}

    [[nodiscard]] std::string_view name() const override { return library_.name; }
    [[nodiscard]] Capabilities capabilities() const override { return library_.capabilities; }
    [[nodiscard]] bool loads_library() const override { return true; }
    [[nodiscard]] std::vector<TransportStatus> probe() const override;
    [[nodiscard]] Result<Listening> listen(const AgentOptions& options) const override;
    [[nodiscard]] Result<> may_dial(const std::string& address, bool from_loopback) const override;
    [[nodiscard]] Result<Fd> dial(const std::string& address) const override;
    [[nodiscard]] bool needs_encryption(int /*socket*/, Encryption /*policy*/) const override { return false; }
    [[nodiscard]] Result<std::unique_ptr<Channel>> open(std::unique_ptr<TlsChannel> session, Side side) const override;

private:
    [[nodiscard]] Result<std::string> load() const;

    Library library_;
};

}  // namespace baton::transfer::staged
