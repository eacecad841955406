#include "baton/region.hpp"

#include "transfer/engine.hpp"

namespace baton {

Region::Region(std::shared_ptr<transfer::Engine> engine, std::shared_ptr<const transfer::LocalRegion> region)
    : engine_(std::move(engine)), region_(std::move(region)) {}

Region& Region::operator=(Region&& other) noexcept {
    Region taken(std::move(other));
    std::swap(engine_, taken.engine_);
    std::swap(region_, taken.region_);
    return *this;
}

Region::~Region() {
    if (engine_) deregister();
}

RegionId Region::id() const { return region_->id; }

std::span<std::byte> Region::bytes() const { return region_->bytes; }

void Region::deregister() { engine_->remove_region(id()); }

}  // namespace baton
