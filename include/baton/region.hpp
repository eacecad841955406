#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "baton/spans.hpp"

namespace baton {

namespace transfer {
class Engine;
struct LocalRegion;
}  // namespace transfer

/// What peers may do with a region. Its own agent may always use it as the local side of a transfer.
enum class Access : std::uint8_t {
    none,
    read,
    write,
    read_write,
    /// As read_write, and peers on this host store into it directly with put_short. Such stores cannot be fenced.
    /// Only for Agent::allocate.
    put_short,
};

/// Which peers on this host may map a region of device memory, and so copy out of it in one step instead of two.
/// CUDA maps only whole allocations, always for reading and writing, and a mapping cannot be taken back.
enum class Exposure : std::uint8_t {
    /// Only those to whom that gives no more than the region's access: it is read_write, and a whole allocation.
    region,
    /// Those that may read the region, and those that it is written to unless it is for one named peer. They can then
    /// read and write the whole allocation, whatever else lies in it.
    allocation,
    none,
};

/// A region as its peers see it.
struct RegionInfo {
    RegionId id = 0;
    std::uint64_t size = 0;
    Access access = Access::none;
};

/// A registration. Destroying it deregisters, and frees the memory if the agent allocated it.
/// Any thread; it may outlive its agent.
class Region {
public:
    Region(Region&& other) noexcept = default;
    Region& operator=(Region&& other) noexcept;
    ~Region();

    [[nodiscard]] RegionId id() const;
    /// For device memory these are the device's addresses, which the CPU cannot read.
    [[nodiscard]] std::span<std::byte> bytes() const;
    [[nodiscard]] Span span(std::uint64_t offset, std::uint64_t length) const { return {id(), offset, length}; }
    [[nodiscard]] Span all() const { return span(0, bytes().size()); }

    /// On return the agent never touches this memory again, and transfers that still need it fail.
    /// Allocated memory stays valid until the handle is destroyed. Peers that mapped it may still be copying out of
    /// it, so put nothing new there.
    void deregister();

private:
    friend class Agent;
    Region(std::shared_ptr<transfer::Engine> engine, std::shared_ptr<const transfer::LocalRegion> region);

    std::shared_ptr<transfer::Engine> engine_;
    std::shared_ptr<const transfer::LocalRegion> region_;
};

}  // namespace baton
