#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "baton/agent.hpp"

/// What a test tells a puppet, which is an agent in a process of its own. Each order gets one answer.
namespace baton::test {

struct Message {
    std::string peer;
    std::string text;

    bool operator==(const Message&) const = default;
};

/// What a process holds, and where it runs.
struct Footprint {
    std::uint64_t descriptors = 0;
    std::uint64_t shared_mappings = 0;
    std::uint64_t heap_bytes = 0;
    std::uint64_t dev_shm_bytes = 0;
    std::int32_t pid = 0;
};

namespace order {

struct Start {
    AgentOptions options;
};
struct OnDevice {
    Exposure exposure = Exposure::allocation;
    std::uint64_t lead = 768;  ///< How far into its allocation the region starts. It ends where that does.
    bool pooled = false;
    std::int32_t ordinal = 0;
};
/// A puppet fills a region with the pattern whose seed is the region's id.
struct AddRegion {
    std::uint64_t size = 0;
    bool allocated = false;
    Access access = Access::read_write;
    std::string peer;
    std::optional<OnDevice> device;
};
struct Describe {
    std::string peer;
};
struct Look {
    RegionId region = 0;
};
struct Deregister {
    RegionId region = 0;
};
struct Fence {
    std::string peer;
};
struct Revoke {
    std::string peer;
};
struct Receive {
    std::uint64_t count = 0;
};
struct Connect {
    std::string metadata;
};
struct StartWrite {
    std::vector<Span> local;
    std::vector<Span> remote;
    std::string notification;
};
struct FinishWrite {};
struct Measure {};

}  // namespace order

using Order =
    std::variant<order::Start, order::AddRegion, order::Describe, order::Look, order::Deregister, order::Fence,
                 order::Revoke, order::Receive, order::Connect, order::StartWrite, order::FinishWrite, order::Measure>;

struct Answer {
    std::optional<Error> error;
    RegionId region = 0;
    std::string bytes;
    std::vector<Message> messages;
    Footprint footprint;
};

/// These block. Receiving gives nothing once the other end has closed the socket.
void send_order(int socket, const Order& order);
void send_answer(int socket, const Answer& answer);
std::optional<Order> receive_order(int socket);
std::optional<Answer> receive_answer(int socket);

}  // namespace baton::test
