#include "transfer/device/batch_cutter.hpp"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <random>

namespace baton::transfer {
namespace {

/// How many blocks each batch has. They must be all of the blocks, in order.
std::vector<std::size_t> cut_up(std::uint32_t blocks, std::uint64_t block_bytes, std::uint32_t max_bytes) {
    std::vector<std::uint32_t> indices(blocks);
    std::ranges::iota(indices, 0U);
    const BlockTable table =
        BlockTable::from_runs({{device_region_bit | 1, 0, block_bytes, blocks, 2 * block_bytes}}).value();
    const SpanList list = table.select(indices).value();
    BatchCutter cutter(list, list);
    std::vector<std::size_t> counts;
    std::vector<std::uint32_t> named;
    for (Batch batch; !batch.last;) {
        batch = cutter.cut(max_bytes);
        EXPECT_EQ(size_of(batch.remote), batch.bytes);
        EXPECT_LE(batch.bytes, max_bytes);
        if (testing::Test::HasFailure()) break;
        const auto& taken = std::get<Blocks>(batch.remote).indices;
        named.append_range(taken);
        counts.push_back(taken.size());
    }
    EXPECT_EQ(named, indices);
    return counts;
}

TEST(BatchCutter, NamesEveryBlockOnceAndLoadsBothStreamsAlike) {
    std::mt19937 random(1);
    for (int round = 0; round < 300 && !HasFailure(); ++round) {
        const std::uint64_t block_bytes = std::uniform_int_distribution(1, 1 << (10 + round % 11))(random);
        const std::uint32_t blocks = std::uniform_int_distribution(1, 1 << (round % 17))(random);
        const std::uint32_t max_bytes = round % 2 == 0 ? max_batch_bytes : 16 << 20;
        const auto counts = cut_up(blocks, block_bytes, max_bytes);
        std::array<std::uint64_t, 2> streams{};
        for (std::size_t i = 0; i < counts.size(); ++i) streams.at(i % 2) += counts[i] * block_bytes;
        EXPECT_LE(std::ranges::max(streams) - std::ranges::min(streams), 16 << 20)
            << blocks << " blocks of " << block_bytes;
    }
}

TEST(BatchCutter, LeavesASmallTransferWhole) { EXPECT_EQ(cut_up(1024, 4096, max_batch_bytes).size(), 1); }

}  // namespace
}  // namespace baton::transfer
