// Reads and writes put the right bytes in the right places, and say how they went.

#include <poll.h>
#include <sys/eventfd.h>

#include <future>
#include <thread>

#include "transfer/support/paths.hpp"

namespace baton::test {
namespace {

BATON_SUITE_ON(Moving, all_paths());

TEST_P(Moving, OddSizesAtUnalignedOffsets) {
    for (const std::uint64_t size :
         {1UL, 63UL, 4097UL, 8 * kib, 8 * kib + 1, 32 * kib + 5, mib, mib + 1, 2 * mib + 77}) {
        SCOPED_TRACE(size);
        const Buffer local = near_buffer(size + 100);
        const Span remote = far_region(size + 100);
        expect_both_ways(local, std::vector<Span>{{local.id(), 3, size}}, remote,
                         std::vector<Span>{{remote.region, 61, size}});
    }
}

TEST_P(Moving, ScatteredSpansCutDifferentlyOnEachSide) {
    const Buffer local = near_buffer(3 * mib);
    const Span remote = far_region(3 * mib);
    Dice dice(1);
    for (int round = 0; round < 6; ++round) {
        const std::uint64_t bytes = round < 2 ? mib + mib / 2 : dice.size(mib);
        // Short spans reach a segment's limit on extents before its limit on bytes, on one side or the other.
        expect_both_ways(local, dice.scattered(local.id(), bytes, round % 2 == 0 ? 2 * kib : mib), remote,
                         dice.scattered(remote.region, bytes, round % 2 == 0 ? mib : 2 * kib));
    }
}

TEST_P(Moving, WritesLandInOrderThoughTheEarlierIsCancelled) {
    // The second write begins where the first is still landing.
    const Buffer first = near_buffer(3 * mib);
    const Buffer second = near_buffer(3 * mib);
    const Span remote = far_region(3 * mib);
    std::vector<Span> here;
    std::vector<Span> there;
    for (std::uint64_t end = 3 * mib; end > 0; end -= 64 * kib) {
        here.push_back({second.id(), end - 64 * kib, 64 * kib});
        there.push_back({remote.region, end - 64 * kib, 64 * kib});
    }
    for (int round = 0; round < 4; ++round) {
        Transfer earlier = peer->write({first.all()}, {remote});
        if (round % 2 == 1) earlier.cancel();
        must(peer->write(here, there).wait());
        EXPECT_EQ(difference(far->look(remote.region), second.text()), "");
    }
}

TEST_P(Moving, OneTransferSpansManyRegions) {
    // More regions than descriptors may wait at a peer, all within one segment.
    const std::size_t count = 700;
    const Span remote = far_region(count * 100);
    std::vector<Buffer> buffers;
    std::vector<Span> spans;
    std::string expected;
    for (std::size_t i = 0; i < count; ++i) {
        spans.push_back(buffers.emplace_back(near_buffer(100)).all());
        expected += buffers.back().text();
    }
    std::string_view path;
    for (int round = 0; round < 10 && path != GetParam().name; ++round) {
        Transfer write = peer->write(spans, {remote});
        must(write.wait());
        path = write.telemetry().path;
    }
    EXPECT_EQ(path, GetParam().name);
    EXPECT_EQ(difference(far->look(remote.region), expected), "");
}

TEST_P(Moving, EmptyTransfersAndEmptySpans) {
    const Buffer local = near_buffer(10);
    const Span remote = far_region(10);
    EXPECT_EQ(outcome(peer->read({}, {})), "done");
    EXPECT_EQ(outcome(peer->write({}, {}, {.notification = "nothing"})), "done");
    EXPECT_EQ(far->receive(1).at(0).text, "nothing");
    expect_both_ways(local, std::vector<Span>{{local.id(), 5, 0}, local.all()}, remote,
                     std::vector<Span>{remote, {remote.region, 10, 0}});
}

TEST_P(Moving, BlockTableSlicesHeadsOutOfEachToken) {
    // 64 blocks of 16 tokens, each of 8 heads of 96 bytes. Heads 2 and 3 are wanted.
    const std::uint64_t head = 96;
    const std::uint64_t token = 8 * head;
    const std::uint64_t block = 16 * token;
    const Span remote = far_region(64 * block);
    const BlockTable table = must(BlockTable::from_runs({{remote.region, 2 * head, 2 * head, 64, block, 16, token}}));
    const std::vector<std::uint32_t> indices{63, 0, 17, 18, 5};
    std::vector<Span> pieces;
    for (const std::uint32_t index : indices) {
        for (std::uint64_t i = 0; i < 16; ++i) {
            pieces.push_back({remote.region, index * block + i * token + 2 * head, 2 * head});
        }
    }
    const Buffer local = near_buffer(pieces.size() * 2 * head);
    expect_both_ways(local, std::vector{local.all()}, remote, {pieces, must(table.select(indices))});
}

TEST_P(Moving, AdjacentBlocksAreMerged) {
    const Span remote = far_region(8 * kib);
    const Buffer local = near_buffer(6 * kib);
    const BlockTable table = must(BlockTable::from_runs({{remote.region, 0, kib, 8, kib}}));
    Transfer read = peer->read({local.all()}, must(table.select({4, 5, 6, 0, 1, 3})));
    must(read.wait());
    // A kernel takes a table's blocks as they are.
    EXPECT_EQ(read.telemetry().spans, GetParam().transport == "cuda" ? 6 : 3);
    EXPECT_EQ(difference(local.text(),
                         gathered(original(remote), {{{0, 4 * kib, 3 * kib}, {0, 0, 2 * kib}, {0, 3 * kib, kib}}})),
              "");
}

TEST_P(Moving, TelemetryNamesThePathAndCountsTheBytes) {
    const Span remote = far_region(3 * mib);
    const Buffer local = near_buffer(3 * mib);
    for (const auto post : {&Peer::read, &Peer::write}) {
        Transfer transfer = std::invoke(post, *peer, SpanList{local.all()}, SpanList{remote}, TransferOptions{});
        must(transfer.wait());
        const Telemetry telemetry = transfer.telemetry();
        EXPECT_EQ(telemetry.transport, GetParam().transport);
        EXPECT_EQ(telemetry.path, GetParam().name);
        EXPECT_EQ(telemetry.bytes, 3 * mib);
        EXPECT_TRUE(telemetry.posted <= telemetry.started && telemetry.started < telemetry.ended);
    }
}

TEST_P(Moving, BadArgumentsAreTheOutcome) {
    const Span remote = far_region(100);
    const Buffer local = near_buffer(100);
    for (const auto post : {&Peer::read, &Peer::write}) {
        const auto with = [&](Span here, TransferOptions options = {}) {
            return outcome(std::invoke(post, *peer, SpanList{here}, SpanList{remote}, std::move(options)));
        };
        EXPECT_EQ(with({local.id(), 0, 99}), "invalid_argument");
        EXPECT_EQ(with({local.id(), 1, 100}), "out_of_range");
        EXPECT_EQ(with({local.id() + 1, 0, 100}), "not_found");
        EXPECT_EQ(with(local.all(), {.notification = std::string(max_notification_bytes + 1, 'x')}),
                  "invalid_argument");
    }
    EXPECT_EQ(difference(far->look(remote.region), original(remote)), "");
    EXPECT_TRUE(works(*peer));
}

TEST_P(Moving, EndsByPollCallbackOrDescriptor) {
    const Span remote = far_region(2 * mib);
    const Buffer local = near_buffer(2 * mib);

    Transfer polled = peer->read({local.all()}, {remote});
    while (!polled.poll()) {
    }
    EXPECT_EQ(outcome(*polled.poll()), "done");

    // Nobody drives these two but the agent's own thread.
    std::promise<std::uint64_t> called;
    const auto on_end = [&](const Result<>& result, const Telemetry& telemetry) {
        called.set_value(result ? telemetry.bytes : 0);
    };
    peer->write({local.all()}, {remote}, {.on_end = on_end}).detach();
    EXPECT_EQ(called.get_future().get(), 2 * mib);

    pollfd watched{near->descriptor(), POLLIN, 0};
    far->pause();
    Transfer signalled = peer->read({local.all()}, {remote});
    eventfd_t ignored = 0;
    eventfd_read(watched.fd, &ignored);
    EXPECT_EQ(poll(&watched, 1, 10), 0);
    far->resume();
    EXPECT_EQ(poll(&watched, 1, 1000 * patience.count()), 1);
    EXPECT_NE(signalled.telemetry().ended, std::chrono::steady_clock::time_point{});
}

TEST_P(Moving, CallbackPostsTheNextTransfer) {
    const Span remote = far_region(kib);
    const Buffer local = near_buffer(kib);
    std::promise<Result<>> last;
    int left = 200;
    TransferOptions options;
    options.on_end = [&](const Result<>& result, const Telemetry&) {
        if (result && --left > 0) return peer->read({local.all()}, {remote}, options).detach();
        last.set_value(result);
    };
    peer->read({local.all()}, {remote}, options).detach();
    EXPECT_EQ(outcome(last.get_future().get()), "done");
    near->shutdown();
}

TEST_P(Moving, EveryTransferEndsOnceWhateverRacesToEndIt) {
    const Span remote = far_region(64 * kib);
    const Buffer local = near_buffer(64 * kib);
    std::vector<std::atomic<int>> ends(600);
    Dice dice(2);
    for (std::atomic<int>& count : ends) {
        Transfer transfer = peer->read({local.all()}, {remote},
                                       {.timeout = std::chrono::microseconds(dice.size(2000)),
                                        .on_end = [&count](const Result<>&, const Telemetry&) { ++count; }});
        transfer.wait_for(std::chrono::microseconds(dice.size(200)));
        if (dice.one_in(2)) transfer.cancel();
        if (dice.one_in(4)) std::move(transfer).detach();
    }
    EXPECT_TRUE(works(*peer));
    near->shutdown();
    EXPECT_EQ(std::count(ends.begin(), ends.end(), 1), ends.size());
}

TEST_P(Moving, SeveralThreadsShareOnePeer) {
    const auto work = [this](Span remote) {
        Dice dice(remote.region);
        for (int round = 0; round < 40; ++round) {
            const Span part{remote.region, 0, dice.size(remote.length)};
            const Buffer out = near_buffer(part.length);
            const Buffer back = near_buffer(part.length);
            peer->read({back.all()}, {part}).cancel();
            EXPECT_EQ(outcome(peer->write({out.all()}, {part}, {.notification = "written"})), "done");
            EXPECT_EQ(outcome(peer->read({back.all()}, {part})), "done");
            EXPECT_EQ(difference(back.text(), out.text()), "");
        }
    };
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread(work, far_region(256 * kib));
    threads.clear();
    EXPECT_EQ(far->receive(160).size(), 160);
}

}  // namespace
}  // namespace baton::test
