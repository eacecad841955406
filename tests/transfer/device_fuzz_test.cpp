// A peer's account of a batch is believed no further than it is checked.

#include "base/codec.hpp"
#include "transfer/device/selection.hpp"
#include "transfer/support/device_memory.hpp"
#include "transfer/support/paths.hpp"

namespace baton::test {
namespace {

using namespace transfer;

constexpr std::uint64_t region_bytes = 16 * kib;

Selection forge(Dice& dice, bool as_blocks, std::uint64_t block_bytes, std::size_t count) {
    const auto offset = [&](std::uint64_t usual) {
        return dice.one_in(8) ? dice.awkward(region_bytes) : dice.below(usual);
    };
    if (!as_blocks) {
        Extents extents(count);
        for (Extent& extent : extents) extent = {1, static_cast<std::uint32_t>(block_bytes), offset(region_bytes)};
        return extents;
    }
    const std::uint64_t pieces = dice.size(2);
    Blocks blocks{{block_bytes / pieces, 1 + offset(20), offset(2 * kib), pieces, offset(kib)}};
    for (auto runs = dice.size(3); runs > 0; --runs) {
        blocks.runs.push_back({1, static_cast<std::uint32_t>(offset(12)), offset(region_bytes / 2)});
    }
    while (blocks.indices.size() < count) blocks.indices.push_back(offset(40));
    return blocks;
}

TEST(Fuzz, BatchesReachOnlyTheirRegions) {
    if (const std::string lack = lack_of_devices(); !lack.empty()) GTEST_SKIP() << lack;
    // Marked bytes lie before, between and after the source and the target.
    std::string memory(5 * region_bytes, '\0');
    const auto part = [&](int number) {
        return std::as_writable_bytes(std::span(memory)).subspan(number * region_bytes, region_bytes);
    };
    for (int i = 0; i < 5; ++i) i % 2 == 0 ? mark(part(i)) : fill_pattern(part(i), i);
    const std::string source(text_of(part(1)));
    const DriverMemory on_device = allocate_on_device(memory.size());
    copy_now(on_device.start.get(), memory.data(), memory.size());
    const auto place_in = [&](const Selection& selection, int number) {
        return place(selection, [&](RegionId) {
            return Allocation{must(open_device(0)), on_device.bytes().subspan(number * region_bytes, region_bytes)};
        });
    };

    int copied = 0;
    for (int seed = 0; seed < 4000; ++seed) {
        Dice dice(seed);
        const auto next = [&, as_blocks = !dice.one_in(4), bytes = 2 * dice.size(400), count = dice.size(20)] {
            const std::string encoded = codec::encode(forge(dice, as_blocks, bytes, count));
            auto decoded = codec::decode<Selection>(dice.one_in(4) ? dice.damaged(encoded) : encoded);
            return decoded && size_of(*decoded) ? decoded : std::nullopt;
        };
        const auto to = next();
        const auto from = next();
        if (!to || !from || !are_alike(*to, *from)) continue;
        const auto placed_to = place_in(*to, 3);
        const auto placed_from = place_in(*from, 1);
        if (!placed_to || !placed_from) continue;
        const auto work = must(start_copy(*placed_to, *placed_from, true));
        work->wait();
        ASSERT_TRUE(must(work->poll())) << seed;
        ++copied;
    }
    copy_now(memory.data(), on_device.start.get(), memory.size());
    EXPECT_TRUE(is_marked(part(0)) && is_marked(part(2)) && is_marked(part(4)));
    EXPECT_EQ(difference(text_of(part(1)), source), "");
    EXPECT_FALSE(shows_the_marker(text_of(part(3))));
    EXPECT_GT(copied, 200) << "the batches are too wrong to get anywhere";
    EXPECT_LT(copied, 3000) << "the batches are too right";
}

}  // namespace
}  // namespace baton::test
