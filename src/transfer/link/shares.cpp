#include "transfer/link/shares.hpp"

#include "base/error.hpp"

namespace baton::transfer {

bool Shares::offer(const LocalRegion& region, Channel& channel, FrameWriter& writer) {
    if (ours_.contains(region.id)) return true;
    if (!region.mapping || ours_.size() == wire::max_shared_regions) return false;
    if (!channel.send_descriptor(region.mapping->descriptor())) return false;
    writer.add(wire::Share{region.id, region.access == Access::put_short});
    ours_.insert(region.id);
    return true;
}

void Shares::offer_for_puts(const std::shared_ptr<const LocalRegion>& region, Channel& channel, FrameWriter& writer) {
    KeyedPuts* puts = channel.keyed_puts();
    if (puts == nullptr) {
        offer(*region, channel, writer);
    } else if (keyed_.insert(region->id).second) {
        if (const auto key = puts->make_key(region)) writer.add(wire::Share{region->id, 1}, *key);
    }
}

void Shares::withdraw(RegionId region, FrameWriter& writer) {
    if (ours_.erase(region) + keyed_.erase(region) > 0) writer.add(wire::Unshare{region});
}

Result<std::shared_ptr<Mapping>> Shares::accept(const wire::Share& share, Channel& channel) {
    const Fd file = channel.take_descriptor();
    if (!file) return fail(Errc::protocol, "the descriptor of its region {} did not arrive", share.region);
    if (theirs_.size() == wire::max_shared_regions || theirs_.contains(share.region)) {
        return fail(Errc::protocol, "it shared too many regions, or one twice");
    }
    BATON_LET(mapping, Mapping::open(file, share.writable != 0 ? Sharing::writable : Sharing::read_only));
    return theirs_[share.region] = std::make_shared<Mapping>(std::move(mapping));
}

Result<> Shares::copy_out(std::span<const Extent> extents, IoList& to) {
    const auto mapped = [this](RegionId region) -> Result<std::span<std::byte>> {
        const auto found = theirs_.find(region);
        if (found == theirs_.end()) return fail(Errc::protocol, "it has not shared region {}", region);
        return found->second->bytes();
    };
    BATON_TRY(locate_extents(extents, from_, mapped));
    copies_.add(to, from_);
    return {};
}

void Shares::clear() {
    ours_.clear();
    keyed_.clear();
    theirs_.clear();
}

}  // namespace baton::transfer
