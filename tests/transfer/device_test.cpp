// What is particular to device memory. The rest of the suite runs on it too.

#include <gmock/gmock.h>

#include <ranges>

#include "base/clock.hpp"
#include "transfer/support/device_memory.hpp"
#include "transfer/support/paths.hpp"

namespace baton::test {
namespace {

using testing::HasSubstr;

BATON_SUITE_ON(OnDevices, device_paths());
BATON_SUITE_ON(CudaIpc, path_named("cuda_ipc"));

/// A table of a few runs of one random shape, and the spans of some of its blocks.
struct RandomTable {
    RandomTable(Dice& dice, RegionId region, std::uint64_t length, std::uint64_t pieces, std::size_t blocks) {
        const std::uint64_t alignment = dice.one_in(3) ? 1 : 16;
        const auto gap = [&] { return dice.below(3) * alignment; };
        const std::uint64_t run_count = dice.size(5);
        BlockRun run{region, gap(), length, blocks / run_count + 2, 0, pieces, length + gap()};
        run.stride = pieces * run.piece_stride + gap();
        std::vector<BlockRun> runs;
        for (; runs.size() < run_count; run.offset += run.count * run.stride + gap()) runs.push_back(run);
        std::vector<std::uint32_t> indices;
        for (const Span& chosen : dice.shuffled_blocks(0, run_count * run.count, 1, 1) | std::views::take(blocks)) {
            indices.push_back(chosen.offset);
            const std::uint64_t start = runs[chosen.offset / run.count].offset + chosen.offset % run.count * run.stride;
            for (std::uint64_t i = 0; i < pieces; ++i) spans.push_back({region, start + i * run.piece_stride, length});
        }
        list = must(must(BlockTable::from_runs(runs)).select(indices));
    }

    std::vector<Span> spans;
    SpanList list{};
};

TEST_P(OnDevices, TablesOfAnyShapeMoveTheirBlocks) {
    const Buffer local = near_buffer(8 * mib);
    const Span remote = far_region(8 * mib);
    Dice dice(5);
    for (int round = 0; round < 12; ++round) {
        SCOPED_TRACE(round);
        // The two sides cut a block into different pieces. The first round has more blocks than a batch.
        const std::uint64_t grain = round == 0 ? 16 : dice.size(round % 2 == 0 ? 6000 : 40) * (round % 3 == 0 ? 16 : 1);
        const std::uint64_t near_pieces = round == 0 ? 1 : dice.size(3);
        const std::uint64_t far_pieces = round == 0 ? 1 : dice.size(3);
        const std::size_t blocks = round == 0 ? 40'000 : dice.size(mib / (near_pieces * far_pieces * (grain + 32)) + 1);
        const RandomTable here(dice, local.id(), grain * far_pieces, near_pieces, blocks);
        const RandomTable there(dice, remote.region, grain * near_pieces, far_pieces, blocks);
        expect_both_ways(local, {here.spans, here.list}, remote, {there.spans, there.list});
    }
}

TEST_P(OnDevices, OnlyTheBlocksThatAreNamedMustExist) {
    const Buffer local = near_buffer(kib);
    const Span remote = far_region(4 * kib);
    const BlockTable table =
        must(BlockTable::from_runs({{remote.region, 0, kib, 8, kib}, {remote.region + 1, 0, kib, 8, kib}}));
    for (const auto post : {&Peer::read, &Peer::write}) {
        for (const auto& [index, expected] : {std::pair{3U, "done"}, {4U, "out_of_range"}, {8U, "not_found"}}) {
            EXPECT_EQ(outcome(std::invoke(post, *peer, SpanList{local.all()}, must(table.select({index})),
                                          TransferOptions{})),
                      expected);
        }
    }
    EXPECT_EQ(difference(far->look(remote.region), original(remote)), "");
}

TEST_P(OnDevices, OneLongRunBesideShortOnes) {
    const Buffer local = near_buffer(34 * mib);
    const Span remote = far_region(34 * mib);
    const std::vector<Span> here{{local.id(), 33 * mib + 5, 77}, {local.id(), 1, 33 * mib}};
    const std::vector<Span> there{{remote.region, 0, 77}, {remote.region, 1000, 33 * mib}};
    expect_both_ways(local, here, remote, there);
}

TEST_P(OnDevices, HostAndDeviceSpansMixInOneTransfer) {
    const Buffer device = near_buffer(3 * mib);
    const Buffer host = make_buffer(*near, {3 * mib}, 7);
    const Span far_device = far_region(3 * mib);
    const Span far_host{far->ask(order::AddRegion{3 * mib, true}).region, 0, 3 * mib};
    const std::string sent =
        std::string(host.text().substr(0, 100)) + std::string(device.text()) + std::string(host.text().substr(100));
    const SpanList here{{host.id(), 0, 100}, device.all(), {host.id(), 100, 3 * mib - 100}};
    Transfer write = peer->write(here, {far_host, far_device});
    must(write.wait());
    EXPECT_THAT(write.telemetry().fallback, HasSubstr("host memory"));
    EXPECT_EQ(difference(far->look(far_host.region) + far->look(far_device.region), sent), "");

    must(peer->read({device.all(), host.all()}, {far_host, far_device}).wait());
    EXPECT_EQ(difference(std::string(device.text()) + std::string(host.text()), sent), "");
}

TEST_P(OnDevices, SpansLieOnTwoDevices) {
    if (const std::string lack = lack_of_devices(2); !lack.empty()) GTEST_SKIP() << lack;
    const Buffer first = near_buffer(mib / 2);
    const Buffer second = make_buffer(*near, {.size = mib, .device = order::OnDevice{.ordinal = 1}});
    const Span remote = far_region(mib + mib / 2);
    must(peer->read({first.all(), second.all()}, {remote}).wait());
    EXPECT_EQ(difference(std::string(first.text()) + std::string(second.text()), original(remote)), "");
    for (const Buffer* source : {&second, &first}) {
        must(peer->write({source->all()}, {{remote.region, 0, source->all().length}}).wait());
        EXPECT_TRUE(far->look(remote.region).starts_with(source->text()));
    }
}

TEST_P(OnDevices, TransferStartsAfterTheCallersWork) {
    const Span remote = far_region(100 * kib);
    const Buffer local = near_buffer(100 * kib);
    const Buffer produced = near_buffer(100 * kib);
    const Buffer other = near_buffer(100 * kib);
    must(peer->write({local.all()}, {remote}).wait());
    must(peer->read({other.all()}, {remote}).wait());
    for (const After::Kind kind : {After::Kind::default_stream, After::Kind::stream, After::Kind::event}) {
        produced.fill(std::to_underlying(kind));
        const HeldStream held(kind == After::Kind::default_stream, local.region.bytes(),
                              produced.region.bytes().data());
        std::optional<Transfer> write;
        const auto post = [&](void* handle) {
            write = peer->write({local.all()}, {remote}, {.after = {kind, handle}});
        };
        kind == After::Kind::event ? held.with_event(post) : post(held.stream());

        // Nothing else waits for that work: not a transfer that was told not to, and not a cancel.
        EXPECT_EQ(outcome(peer->read({other.all()}, {remote}, {.after = After::nothing()})), "done");
        const TransferOptions hasty{.timeout = 1ms, .after = After::stream(held.stream())};
        EXPECT_EQ(outcome(peer->read({other.all()}, {remote}, hasty)), "timed_out");
        EXPECT_FALSE(write->wait_for(20ms));
        held.release();
        // Only the agent's own thread can notice.
        EXPECT_TRUE(eventually([&] { return write->telemetry().ended != Time{}; }));
        must(write->wait());
        EXPECT_EQ(difference(far->look(remote.region), produced.text()), "");
    }
}

TEST_P(CudaIpc, PeerMapsOnlyWhatItsOwnerAgreedTo) {
    struct Case {
        order::AddRegion source;
        std::string_view read_fallback;
        std::string_view write_fallback;
    };
    const auto source = [](std::size_t size, Access access, order::OnDevice kind, std::string audience = {}) {
        return order::AddRegion{size, false, access, std::move(audience), kind};
    };
    const order::OnDevice whole{.exposure = Exposure::region, .lead = 0};
    const order::OnDevice agreed{.exposure = Exposure::allocation};
    must(peer->update(far->metadata("alice")));
    for (const auto& [wanted, read_fallback, write_fallback] : std::vector<Case>{
             {source(2 * mib, Access::read_write, whole), "", "receiver of a write"},
             {source(2 * mib, Access::read, whole), "more than its access", "more than its access"},
             {source(mib, Access::read_write, whole), "other memory beside it", "other memory beside it"},
             {source(2 * mib, Access::read_write, {Exposure::region, 2 * mib}), "other memory", "other memory"},
             {source(mib, Access::read, agreed), "", ""},
             {source(mib, Access::read, agreed, "alice"), "", "for every peer"},
             {source(2 * mib, Access::read_write, {Exposure::none, 0}), "\"none\"", "\"none\""},
             {source(mib, Access::read, {.exposure = Exposure::allocation, .pooled = true}), "pools", "pools"}}) {
        const auto expect_path = [](Transfer transfer, std::string_view fallback) {
            must(transfer.wait());
            EXPECT_EQ(transfer.telemetry().path, fallback.empty() ? "cuda-ipc" : "cuda-bounce") << fallback;
            EXPECT_THAT(transfer.telemetry().fallback, HasSubstr(fallback));
        };
        const Span theirs{far->ask(wanted).region, 0, wanted.size};
        const Buffer ours = make_buffer(*near, wanted, 9);
        expect_path(peer->read({ours.all()}, {theirs}), read_fallback);
        const Span target = far_region(wanted.size);
        expect_path(peer->write({ours.all()}, {target}), write_fallback);
        EXPECT_EQ(difference(far->look(target.region), original(theirs)), "");
    }
}

TEST_P(CudaIpc, MappedRegionIsRefusedOnceItIsDeregistered) {
    const Span remote = far_region(kib);
    const Buffer local = near_buffer(kib);
    must(peer->read({local.all()}, {remote}).wait());
    far->pause();
    Transfer unconfirmed = peer->read({local.all()}, {remote});
    EXPECT_FALSE(unconfirmed.wait_for(20ms));
    far->resume();
    must(unconfirmed.wait());
    far->ask(order::Deregister{remote.region});
    EXPECT_EQ(outcome(peer->read({local.all()}, {remote})), "not_found");
    EXPECT_TRUE(works(*peer));
}

TEST_P(CudaIpc, DeclinedTransfersGoAsSegmentsAndWritesKeepTheirOrder) {
    // A process cannot map its own memory.
    for (const auto& [transport, reason] : {std::pair{"cuda", "another process's"}, {"shm", "leave cuda out"}}) {
        Agent owner = must(Agent::create({.transports = {transport}}));
        const Buffer target = make_buffer(owner, {.size = 3 * mib, .device = GetParam().device});
        Peer neighbour = must(near->connect(owner.metadata()));
        std::vector<Buffer> sources;
        std::vector<Transfer> writes;
        sources.reserve(7);
        writes.reserve(7);
        for (int i = 0; i < 7; ++i) sources.push_back(i == 3 ? make_buffer(*near, {3 * mib}) : near_buffer(3 * mib));
        for (const Buffer& source : sources) writes.push_back(neighbour.write({source.all()}, {target.all()}));
        for (Transfer& write : writes) must(write.wait());
        EXPECT_EQ(difference(target.text(), sources.back().text()), "");

        Transfer read = neighbour.read({sources[0].all()}, {target.all()});
        must(read.wait());
        EXPECT_EQ(difference(sources[0].text(), target.text()), "");
        for (const Telemetry& telemetry : {writes.back().telemetry(), read.telemetry()}) {
            EXPECT_EQ(telemetry.path, "shm-ring");
            EXPECT_EQ(telemetry.bytes, 3 * mib);
            EXPECT_THAT(telemetry.fallback, HasSubstr(reason));
        }
    }
}

TEST_P(CudaIpc, MisuseIsRefusedByName) {
    const auto refusal = [&](std::span<std::byte> memory, Access access = Access::read) {
        const Result<Region> region = near->register_device_memory(memory, access);
        return region ? "" : region.error().message;
    };
    std::vector<std::byte> host(100);
    const transfer::DriverMemory device = allocate_on_device(2 * mib);
    EXPECT_THAT(refusal(host), HasSubstr("not memory of a CUDA device"));
    EXPECT_THAT(refusal({device.start.get() + 1, device.size}), HasSubstr("past the end"));
    EXPECT_THAT(refusal(device.bytes(), Access::put_short), HasSubstr("put_short"));

    EXPECT_EQ(outcome(peer->write({}, {}, {.after = After::stream(nullptr)})), "invalid_argument");
    must(peer->put_short(far_region(8).region, 0, bytes_of("8 bytes.")));
    EXPECT_THAT(peer->flush().wait().error().message, HasSubstr("device memory"));
    EXPECT_TRUE(works(*peer));
}

}  // namespace
}  // namespace baton::test
