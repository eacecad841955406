#include "transfer/device/stage.hpp"

#include "base/error.hpp"

namespace baton::transfer {

Result<Stage> Stage::create(std::span<const Extent> extents, const Claim& claim, const Registry& registry) {
    BATON_LET(pinned, (*registry.devices().begin())->pin(total_length(extents)));
    Stage stage;
    stage.pinned_ = std::move(pinned);
    IoList& memory = stage.resolved_.memory;
    const auto add = [&](const LocalRegion& region, std::span<std::byte> bytes) {
        std::byte* start = bytes.data();
        if (region.on_device) {
            Part& part = stage.part_on(region.on_device->device);
            part.on_device.add(start, bytes.size());
            start = stage.pinned_.start.get() + memory.bytes();
            part.pinned.extend(start, bytes.size());
        }
        memory.extend(start, bytes.size());
    };
    BATON_TRY(registry.resolve(extents, claim, stage.resolved_, add));
    return stage;
}

Stage::Part& Stage::part_on(Device* device) {
    const auto found = std::ranges::find(parts_, device, &Part::device);
    return found != parts_.end() ? *found : parts_.emplace_back(Part{device});
}

Result<Stage> Stage::gather(std::span<const Extent> extents, const Claim& claim, const Registry& registry,
                            DeviceQueue& queue) {
    BATON_LET(stage, create(extents, claim, registry));
    BATON_LET(ticket, stage.copy(&Part::pinned, &Part::on_device, queue));
    stage.gathered_ = ticket;
    return std::move(stage);
}

Result<Ticket> Stage::scatter(DeviceQueue& queue) const { return copy(&Part::on_device, &Part::pinned, queue); }

Result<Ticket> Stage::copy(IoList Part::* to, IoList Part::* from, DeviceQueue& queue) const {
    Result<Ticket> last = 0;
    for (const Part& part : parts_) {
        last = queue.add(part.device->copy(part.*to, part.*from, Copy::staging), pinned_);
        if (!last) break;
    }
    return last;
}

}  // namespace baton::transfer
