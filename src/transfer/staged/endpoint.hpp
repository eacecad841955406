#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/channel.hpp"

/// What the transports that run on another library have in common. The library never sees a caller's memory: it moves
/// a connection's bytes between two staging buffers.
namespace baton::transfer::staged {

/// Memory that the peer's library may store into.
using Exposed = std::vector<std::shared_ptr<const void>>;

/// One end of one connection, as a library sees it. It shares no queue with another, so destroying it ends all that it
/// has in flight, and does not wait for the peer. No call blocks. Under the agent's lock.
class Endpoint {
public:
    /// All of this outlives the endpoint.
    struct Setup {
        std::span<char> staging;
        bool loopback = false;
        /// Takes the peer's notes, in any order, from within any call. It does not call the endpoint.
        std::function<void(std::string_view)> hear;
        /// Whatever else the endpoint gives out keys to is added here.
        Exposed& exposed;
    };

    Endpoint() = default;
    Endpoint(const Endpoint&) = delete;
    Endpoint& operator=(const Endpoint&) = delete;
    virtual ~Endpoint() = default;

    /// Its address and its key to the staging memory, for the peer's connect(), which comes before any other call.
    virtual Result<std::string> card() = 0;
    virtual Result<> connect(std::string_view card) = 0;

    /// Copies staging memory to the peer's, and sends `note` once that and all earlier direct puts have landed.
    virtual Result<> put(std::size_t from, std::size_t to, std::size_t length, std::string_view note) = 0;
    virtual Result<> tell(std::string_view note) = 0;

    /// Lets the library work, and says whether it is known to have done any.
    virtual Result<bool> progress() = 0;

    /// What the library signals after arm(), or -1 if it has to be polled.
    [[nodiscard]] virtual int descriptor() const { return -1; }
    /// False if the descriptor cannot be relied on for now.
    virtual bool arm() { return true; }

    virtual KeyedPuts* keyed_puts() { return nullptr; }
    [[nodiscard]] virtual bool has_unlanded_puts() const { return false; }
};

/// Opens an endpoint of a library that has been loaded.
using Opener = Result<std::unique_ptr<Endpoint>> (*)(Endpoint::Setup setup);

/// A setting of UCX, which both libraries run on, by its name without "UCX_".
struct Setting {
    std::string name;
    std::string value;
};

/// What we set. Any that the environment sets is left out.
std::vector<Setting> ucx_settings(bool loopback);

}  // namespace baton::transfer::staged
