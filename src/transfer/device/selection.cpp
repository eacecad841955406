#include "transfer/device/selection.hpp"

#include <numeric>

#include "base/error.hpp"
#include "transfer/memory/registry.hpp"
#include "transfer/memory/span_data.hpp"

namespace baton::transfer {
namespace {

std::uint64_t bytes_in(const Extents& extents) {
    return extents.size() <= max_batch_extents ? total_length(extents) : 0;
}

std::uint64_t bytes_in(const Blocks& blocks) {
    const Shape& shape = blocks.shape;
    const bool fits = blocks.indices.size() <= max_batch_blocks && blocks.runs.size() <= max_regular_runs &&
                      Wide{shape.length} * shape.pieces <= max_block_bytes && shape.count > 0 &&
                      shape.count <= UINT32_MAX && std::ranges::any_of(blocks.runs, &Blocks::Run::blocks);
    return fits ? shape.block_bytes() * blocks.indices.size() : 0;
}

/// Looks regions up, and holds them to one device.
class Finder {
public:
    explicit Finder(const std::function<Result<Allocation>(RegionId)>& find) : find_(find) {}

    Result<> turn_to(RegionId region) {
        if (region == region_) return {};
        BATON_LET(next, find_(region));
        if (region_ && next.device != found_.device) return fail(declined, "the spans lie on several devices");
        region_ = region;
        found_ = next;
        return {};
    }

    [[nodiscard]] const Allocation& found() const { return found_; }

private:
    const std::function<Result<Allocation>(RegionId)>& find_;
    std::optional<RegionId> region_;
    Allocation found_;
};

Result<Placed> place_with(const Extents& extents, Finder finder) {
    IoList memory;
    for (const Extent& extent : extents) {
        BATON_TRY(finder.turn_to(extent.region));
        const std::span<std::byte> region = finder.found().bytes;
        if (!extent.fits_in(region.size())) return outside_region(extent, region.size());
        memory.add(region.data() + extent.offset, extent.length);
    }
    return Placed{finder.found().device, std::move(memory)};
}

Result<Placed> place_with(const Blocks& blocks, Finder finder) {
    const Shape& shape = blocks.shape;
    BlockList list{shape, {}, blocks.indices};
    list.runs.reserve(blocks.runs.size());
    for (const Blocks::Run& run : blocks.runs) {
        BlockList::Run& placed = list.runs.emplace_back();
        if (run.blocks == 0) continue;
        BATON_TRY(finder.turn_to(run.region));
        const std::span<std::byte> region = finder.found().bytes;
        const Wide last_piece =
            run.offset + Wide{run.blocks - 1} * shape.stride + Wide{shape.pieces - 1} * shape.piece_stride;
        if (last_piece + shape.length > region.size()) {
            return fail(Errc::out_of_range, "block {} of the run at offset {} does not fit in region {}, which has {}",
                        run.blocks - 1, run.offset, run.region, region.size());
        }
        placed = {region.data() + run.offset, run.blocks};
    }
    return Placed{finder.found().device, std::move(list)};
}

}  // namespace

Blocks Blocks::packed(RegionId region, std::uint64_t offset, std::uint64_t block_bytes, std::size_t count) {
    Blocks blocks{{.length = block_bytes, .count = count, .stride = block_bytes, .pieces = 1},
                  {{region, static_cast<std::uint32_t>(count), offset}},
                  std::vector<std::uint32_t>(count)};
    std::ranges::iota(blocks.indices, 0U);
    return blocks;
}

std::optional<std::uint32_t> size_of(const Selection& selection) {
    const std::uint64_t bytes = std::visit([](const auto& side) { return bytes_in(side); }, selection);
    if (bytes == 0 || bytes > max_batch_bytes) return std::nullopt;
    return bytes;
}

bool are_alike(const Selection& one, const Selection& other) {
    if (one.index() != other.index() || size_of(one) != size_of(other)) return false;
    const auto* blocks = std::get_if<Blocks>(&one);
    return blocks == nullptr || blocks->indices.size() == std::get<Blocks>(other).indices.size();
}

Selection packed_like(const Selection& selection, RegionId region) {
    if (const auto* blocks = std::get_if<Blocks>(&selection)) {
        return Blocks::packed(region, 0, blocks->shape.block_bytes(), blocks->indices.size());
    }
    return Extents{{region, size_of(selection).value(), 0}};
}

Result<> for_each_region(const Selection& selection, const std::function<Result<>(RegionId)>& check) {
    std::optional<RegionId> last;
    const auto visit = [&](RegionId region) {
        return std::exchange(last, region) == region ? Result<>() : check(region);
    };
    if (const auto* blocks = std::get_if<Blocks>(&selection)) {
        for (const Blocks::Run& run : blocks->runs) {
            if (run.blocks > 0) BATON_TRY(visit(run.region));
        }
    } else {
        for (const Extent& extent : std::get<Extents>(selection)) BATON_TRY(visit(extent.region));
    }
    return {};
}

Result<Placed> place(const Selection& selection, const std::function<Result<Allocation>(RegionId)>& find) {
    return std::visit([&](const auto& side) { return place_with(side, Finder(find)); }, selection);
}

Result<std::unique_ptr<Work>> start_copy(const Placed& to, const Placed& from, bool is_first) {
    const Copy kind = is_first ? Copy::first_batch : Copy::later_batch;
    if (const auto* blocks = std::get_if<BlockList>(&to.memory)) {
        return to.device->copy(*blocks, std::get<BlockList>(from.memory), kind);
    }
    return to.device->copy(std::get<IoList>(to.memory), std::get<IoList>(from.memory), kind);
}

}  // namespace baton::transfer
