#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>

#include "transfer/link/frame_writer.hpp"
#include "transfer/memory/paired_copy.hpp"
#include "transfer/memory/registry.hpp"

namespace baton::transfer {

/// The allocated regions that the two ends of a connection have mapped of each other. A payload that lies in them is
/// not sent: its extents are, and the receiver copies it out. So memory is still written only by its own agent.
class Shares {
public:
    /// Has the peer map our region, if it does not yet. False if it cannot be mapped; the caller checks access.
    bool offer(const LocalRegion& region, Channel& channel, FrameWriter& writer);
    /// Lets the peer put into our region directly, by a key or else by mapping it.
    void offer_for_puts(const std::shared_ptr<const LocalRegion>& region, Channel& channel, FrameWriter& writer);
    void withdraw(RegionId region, FrameWriter& writer);

    /// Maps the peer's region, whose descriptor is waiting in the channel.
    Result<std::shared_ptr<Mapping>> accept(const wire::Share& share, Channel& channel);
    void drop(RegionId region) { theirs_.erase(region); }

    /// Begins to copy extents of the peer's regions, and takes the list.
    Result<> copy_out(std::span<const Extent> extents, IoList& to);
    /// Those copies have landed on return. It comes before anything that relies on them, or undoes what they use.
    void finish_copies() { copies_.finish(); }

    void clear();

private:
    boost::unordered_flat_set<RegionId> ours_;
    boost::unordered_flat_set<RegionId> keyed_;
    boost::unordered_flat_map<RegionId, std::shared_ptr<Mapping>> theirs_;
    IoList from_;
    PairedCopies copies_;
};

}  // namespace baton::transfer
