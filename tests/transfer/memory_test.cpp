// The parts that turn spans into bytes, each against a plain model on seeded input.

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <ranges>
#include <thread>

#include "transfer/link/windows.hpp"
#include "transfer/memory/byte_queue.hpp"
#include "transfer/memory/copy.hpp"
#include "transfer/memory/paired_copy.hpp"
#include "transfer/memory/span_cursor.hpp"
#include "transfer/shm/store_choice.hpp"
#include "transfer/support/host.hpp"

namespace baton::test {
namespace {

using namespace transfer;

/// The region and offset of each byte, in order.
using Places = std::vector<std::pair<RegionId, std::uint64_t>>;

void add_places(Places& places, RegionId region, std::uint64_t offset, std::uint64_t length) {
    for (std::uint64_t i = 0; i < length; ++i) places.emplace_back(region, offset + i);
}

/// Walks a list in takes of random limits, and checks that each keeps to them and is fully merged.
Places walk(const SpanList& list, Dice& dice) {
    Places places;
    SpanCursor cursor(list);
    for (Extents extents;;) {
        const std::uint32_t max_bytes = dice.size(200);
        const std::size_t max_extents = dice.size(8);
        const std::size_t before = places.size();
        const std::uint32_t taken = cursor.take(max_bytes, max_extents, extents);
        for (const Extent& extent : extents) {
            EXPECT_FALSE(places.size() > before && places.back() == std::pair(extent.region, extent.offset - 1));
            add_places(places, extent.region, extent.offset, extent.length);
        }
        EXPECT_TRUE(taken == places.size() - before && taken <= max_bytes && extents.size() <= max_extents);
        if (taken < max_bytes && extents.size() < max_extents) return places;
    }
}

TEST(SpanCursor, VisitsEveryByteOfSpansInOrder) {
    Dice dice(1);
    for (int round = 0; round < 300; ++round) {
        std::vector<Span> spans(dice.below(30));
        Places expected;
        for (Span& span : spans) {
            span = {static_cast<RegionId>(dice.below(2)), 4 * dice.below(6), 4 * dice.below(4)};
            add_places(expected, span.region, span.offset, span.length);
        }
        ASSERT_EQ(SpanList(spans).bytes(), expected.size());
        ASSERT_EQ(walk(spans, dice), expected);

        std::erase_if(spans, [](const Span& span) { return span.length == 0; });
        const auto every_block = std::views::iota(0U, spans.size()) | std::ranges::to<std::vector>();
        ASSERT_EQ(walk(must(must(BlockTable::from_spans(spans)).select(every_block)), dice), expected);
    }
}

TEST(SpanCursor, VisitsEveryPieceOfSelectedBlocks) {
    Dice dice(2);
    for (int round = 0; round < 300; ++round) {
        std::vector<BlockRun> runs(dice.size(4));
        std::vector<Places> blocks;
        for (BlockRun& run : runs) {
            run = {static_cast<RegionId>(dice.below(2)),
                   dice.below(50),
                   dice.size(6),
                   round % 2 == 0 ? 3 : dice.size(5),
                   dice.below(20),
                   dice.size(3),
                   dice.below(8)};
            if (round % 4 == 0) run = {run.region, run.offset, 5, 3, 5 + round % 8U};
            for (std::uint64_t at = 0; at < run.count * run.pieces; ++at) {
                if (at % run.pieces == 0) blocks.emplace_back();
                const std::uint64_t start = at / run.pieces * run.stride + at % run.pieces * run.piece_stride;
                add_places(blocks.back(), run.region, run.offset + start, run.length);
            }
        }
        std::vector<std::uint32_t> indices(dice.below(20));
        Places expected;
        for (std::uint32_t& index : indices) expected.append_range(blocks[index = dice.below(blocks.size())]);
        const BlockTable table = must(BlockTable::from_runs(runs));
        ASSERT_EQ(must(table.select(indices)).bytes(), expected.size());
        ASSERT_EQ(walk(must(table.select(indices)), dice), expected);
        ASSERT_FALSE(table.select({static_cast<std::uint32_t>(blocks.size())}));
    }
}

TEST(BlockTable, FindsHowFarEachRunOfARegularTableIsReached) {
    Dice dice(3);
    for (int round = 0; round < 2000; ++round) {
        std::vector<BlockRun> runs(dice.size(8));
        const std::uint64_t count = dice.size(UINT32_MAX / runs.size());
        for (BlockRun& run : runs) run = {1 | device_region_bit, dice.below(100), 3, count, 8, 2, 4};
        std::vector<std::uint32_t> indices(dice.size(6));
        std::vector<std::uint32_t> reach(runs.size());
        for (std::uint32_t& index : indices) {
            const std::uint64_t run = dice.below(runs.size());
            const std::uint32_t block = std::array<std::uint64_t, 3>{0, count - 1, dice.below(count)}[dice.below(3)];
            index = run * count + block;
            reach[run] = std::max(reach[run], block + 1);
        }
        const BlockTable table = must(BlockTable::from_runs(runs));
        const SpanList list = must(table.select(indices));
        ASSERT_EQ(SpanCursor(list).list().reach, reach);
        ASSERT_EQ(list.bytes(), 6 * indices.size());
        ASSERT_FALSE(table.select({0, static_cast<std::uint32_t>(table.size())}));
    }
}

TEST(BlockTable, RefusesRunsThatAreEmptyOrOverflow) {
    const std::uint64_t half = std::uint64_t{1} << 63;
    for (const BlockRun& run : {BlockRun{.length = 0},
                                {.length = 1, .count = 0},
                                {.length = 1, .pieces = 0},
                                {.offset = half, .length = half},
                                {.length = 1, .count = 3, .stride = half},
                                {.length = 1, .pieces = 3, .piece_stride = half},
                                {.length = half, .pieces = 2},
                                {.length = 1, .count = (std::uint64_t{1} << 32) + 1}}) {
        EXPECT_FALSE(BlockTable::from_runs({run}));
    }
}

IoList list_of(std::string& memory, const std::vector<Span>& spans) {
    IoList list;
    for (const Span& span : spans) list.add(memory.data() + span.offset, span.length);
    return list;
}

TEST(IoList, ConsumesAndTruncatesAsAStringDoes) {
    Dice dice(3);
    std::string memory = pattern(2000, 1);
    for (int round = 0; round < 200; ++round) {
        const auto spans = dice.scattered(0, dice.size(1000), 50);
        IoList list = list_of(memory, spans);
        for (std::string model = gathered(memory, spans); !model.empty();) {
            const std::size_t count = dice.size(model.size() + 1) - 1;
            const bool front = dice.one_in(2);
            front ? list.consume(count) : list.truncate(count);
            model.erase(front ? 0 : model.size() - count, count);
            std::string held(list.bytes(), '\0');
            IoList copy = list;
            ASSERT_EQ(gather(held, copy), model.size());
            ASSERT_EQ(held, model);
        }
    }
}

TEST(Copy, MovesTheShorterListAndNothingElseAtAnyAlignment) {
    Dice dice(4);
    std::string from = pattern(16 * kib, 1);
    for (int round = 0; round < 600; ++round) {
        std::string to = pattern(16 * kib, 2);
        std::string model = to;
        const auto sources = dice.scattered(0, dice.size(8 * kib), kib);
        const auto targets = dice.scattered(0, dice.size(8 * kib), kib);
        scatter_into(model, targets, gathered(from, sources));
        IoList source = list_of(from, sources);
        IoList target = list_of(to, targets);
        ASSERT_EQ(copy_pieces(target.pieces(), source.pieces(), round % 2 == 0 ? Stores::streaming : Stores::cached),
                  std::min(source.bytes(), target.bytes()));
        ASSERT_EQ(difference(to, model), "");
    }
}

TEST(PairedCopies, HaveAllLandedWhenFinishedWhoeverGetsTheSecondThread) {
    const auto copy_rounds = [](std::uint64_t seed) {
        Dice dice(seed);
        std::string from = pattern(12 * mib, seed);
        PairedCopies copies;
        for (const std::size_t count : {1, 3, 40}) {
            // More than the second thread can be given at once, each a little more than is worth sharing.
            const std::size_t each = 256 * kib + dice.size(1000);
            std::string to(count * each, '\0');
            for (std::size_t at = 0; at < to.size(); at += each) {
                const std::size_t cut = dice.size(each - 1);
                IoList target = list_of(to, {{0, at, cut}, {0, at + cut, each - cut}});
                IoList source = list_of(from, {{0, at, each}});
                copies.add(target, source);
            }
            copies.finish();
            EXPECT_EQ(difference(to, from.substr(0, to.size())), "");
        }
    };
    const std::jthread rival(copy_rounds, 1);
    copy_rounds(2);
}

TEST(StoreChoice, FollowsWhicheverIsQuickerAsThatChanges) {
    shm::StoreChoice choice;
    Time now;
    for (const int cached_cost : {10, 30, 11, 25, 5}) {
        int streamed = 0;
        const auto fill = [&](Stores stores) {
            streamed += stores == Stores::streaming ? 1 : 0;
            now += std::chrono::microseconds(stores == Stores::streaming ? 10 : cached_cost);
        };
        for (int slice = 0; slice < 1000; ++slice) choice.fill(64 * kib, fill, [&] { return now; });
        EXPECT_NEAR(streamed, cached_cost > 20 ? 1000 : 0, 110) << cached_cost;
    }
}

TEST(ByteQueue, HoldsWhatAStringDoes) {
    Dice dice(5);
    ByteQueue queue;
    std::string model;
    for (int round = 0; round < 2000; ++round) {
        const std::string added = pattern(dice.size(500), round);
        queue.append(added);
        model += added;
        const std::size_t dropped = dice.size(model.size());
        queue.drop(dropped);
        ASSERT_EQ(queue.view(), model.erase(0, dropped));
    }
}

TEST(Extent, FitsExactlyWhenWideArithmeticSaysSo) {
    __extension__ using Wide = unsigned __int128;
    Dice dice(6);
    for (int round = 0; round < 20'000; ++round) {
        const std::uint64_t size = dice.awkward(16);
        const Extent extent{0, static_cast<std::uint32_t>(dice.awkward(8)), dice.awkward(size)};
        ASSERT_EQ(extent.fits_in(size), Wide{extent.offset} + extent.length <= size);
    }
}

TEST(Mapping, ReadOnlyMemoryCannotBeChangedThroughItsDescriptor) {
    const Mapping owned = must(Mapping::create(100, Sharing::read_only));
    const Fd file(dup(owned.descriptor()));
    EXPECT_FALSE(Mapping::open(file, Sharing::writable));
    EXPECT_EQ(write(file.get(), "x", 1), -1);
    EXPECT_EQ(ftruncate(file.get(), 0), -1);
    const Mapping seen = must(Mapping::open(file, Sharing::read_only));
    EXPECT_EQ(mprotect(seen.bytes().data(), 100, PROT_READ | PROT_WRITE), -1);
    mark(owned.bytes());
    EXPECT_TRUE(is_marked(seen.bytes()));
}

TEST(Mapping, MemoryThatCouldShrinkIsRefused) {
    const Fd file(memfd_create("unsealed", MFD_CLOEXEC));
    ASSERT_EQ(ftruncate(file.get(), 100), 0);
    EXPECT_FALSE(Mapping::open(file, Sharing::read_only));
}

TEST(Windows, PeerThatSharesOverAndOverCannotUseUpOurAddresses) {
    Windows windows;
    const auto mapping = std::make_shared<Mapping>(must(Mapping::create(8, Sharing::writable)));
    for (std::size_t opened = 0; opened <= Windows::capacity; ++opened) {
        windows.add(1, mapping);
        ASSERT_EQ(windows.has(1), opened < Windows::capacity);
        windows.close(1);
    }
}

}  // namespace
}  // namespace baton::test
