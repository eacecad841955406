#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "generation/event.hpp"
#include "generation/fingerprint.hpp"
#include "scheduling/fetch.hpp"
#include "scheduling/load.hpp"

/// What routers and workers say to each other. On each link one end is a worker that serves, and the other its
/// client: a router, or a decode worker that wants prompts read. Ids are the client's.
namespace baton::cluster {

/// Raise it with any change to these types, or to those they hold.
inline constexpr std::uint16_t protocol_version = 10;

/// Where a worker asks to serve a router, and where it can be asked to serve.
inline constexpr std::string_view join_path = "/baton/join";
inline constexpr std::string_view serve_path = "/baton/serve";

enum class Role : std::uint8_t { prefill, decode, both };

inline std::string_view to_string(Role role) {
    if (role == Role::prefill) return "prefill";
    return role == Role::decode ? "decode" : "both";
}

enum class State : std::uint8_t {
    serving,
    draining,  ///< It finishes what it has, and then ends.
    stuck,     ///< Its engine is long overdue with a step, and it has given up all that it had.
};

inline std::string_view to_string(State state) {
    if (state == State::serving) return "serving";
    return state == State::draining ? "draining" : "stuck";
}

// From the worker.

/// Its first message.
struct Description {
    std::string id;
    Role role = Role::both;
    std::string url;
    std::uint32_t pid = 0;
    std::string model_name;
    std::string device;  ///< As --device takes it.
    std::uint32_t device_layers = 0;
    generation::Fingerprint fingerprint;
    scheduling::Capacity capacity;
    scheduling::Load load;
    std::string transfer_metadata;
    State state = State::serving;
    bool has_open_api = false;  ///< It serves the API off loopback with no key.
};

/// Sent to routers when any of it changes.
struct Standing {
    State state = State::serving;
    std::uint32_t routers = 0;
};

/// The model's GGUF without its tensors.
struct ModelMetadata {
    std::string bytes;
};

struct LinkSpeed {
    std::string prefill_id;
    double bytes_per_second = 0;  ///< 0 after a failure.
};

/// An event of a Generate, or the Error that ends a Prefill.
struct Reply {
    std::uint64_t id = 0;
    generation::Event event;
};

/// A chunk of a Prefill, which can be read from the worker's transfer agent until it is released.
struct Offer {
    std::uint64_t id = 0;
    generation::Range range;
    std::uint32_t region = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::uint64_t checksum = 0;
};

struct LaidOut {
    std::uint64_t id = 0;
    std::variant<generation::ImageLayout, Error> layout;
};

struct Claimed {
    std::uint64_t id = 0;
    bool granted = false;
};

// From its client.

/// A router's answer to a Description.
struct Verdict {
    std::optional<Error> refusal;
};

struct AskModelMetadata {};

/// A router has no projector to tell it what an image becomes.
struct AskImageLayout {
    std::uint64_t id = 0;
    generation::ImageSize size;
};

struct PrefillAddress {
    std::string id;
    std::string url;
    std::uint64_t context = 0;  ///< What it holds of the prompt already, if not 0.
};

struct Generate {
    std::uint64_t id = 0;
    generation::Request request;
    std::vector<PrefillAddress> prefill;  ///< None, one, or one and a spare.
};

/// Asks to be the only one who may collect a context that was read for a proxy. It lasts until Cancel.
struct Claim {
    std::uint64_t id = 0;
    std::uint64_t context = 0;
};

/// Asks for some KV. It lasts until Cancel.
struct Prefill {
    std::uint64_t id = 0;
    generation::Fingerprint fingerprint;
    scheduling::Fetch wanted;
    std::uint64_t context = 0;  ///< One that has been claimed, if not 0.
};

struct Release {
    std::uint64_t id = 0;
    generation::Range range;
};

struct Cancel {
    std::uint64_t id = 0;
};

struct StopChoice {
    std::uint64_t id = 0;
    std::uint32_t choice = 0;
};

/// Some KV from this prefill worker was followed by logits that are not finite, which it cannot see for itself.
struct Wipe {};

using Message = std::variant<Description, scheduling::Load, ModelMetadata, LinkSpeed, Reply, Offer, Verdict,
                             AskModelMetadata, Generate, Prefill, Release, Cancel, Wipe, StopChoice, AskImageLayout,
                             LaidOut, Claim, Claimed, Standing>;

}  // namespace baton::cluster
