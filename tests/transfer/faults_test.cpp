// Faults that users of other transfer engines have met, each with the result that they should have had.

#include <array>
#include <future>
#include <thread>

#include "base/clock.hpp"
#include "transfer/support/paths.hpp"
#include "transfer/support/raw_caller.hpp"
#include "transfer/support/relay.hpp"

namespace baton::test {
namespace {

using namespace transfer;

BATON_SUITE_ON(Faults, all_paths());

TEST_P(Faults, CancelledReadLeavesTheMarkerInItsBuffer) {
    const Span remote = far_region(64 * mib);
    const Buffer local = near_buffer(64 * mib);
    std::optional<Transfer> read;
    const auto cancel_and_mark = [&] {
        read->cancel();
        local.mark();
    };
    midway(local, [&] { read = peer->read(at_length(local.all()), at_length(remote)); }, cancel_and_mark);
    EXPECT_EQ(outcome(read->wait()), "cancelled");
    // This read is answered after all that was on its way.
    EXPECT_TRUE(works(*peer));
    EXPECT_TRUE(local.is_marked());
}

TEST_P(Faults, StoppedWriterLandsNoLateByteAfterAFence) {
    const Span source = far_region(8 * mib);
    const Buffer pool = near_buffer(8 * mib);
    far->ask(order::Connect{near->metadata()});
    const auto fence_and_reuse = [&] {
        far->pause();
        near->fence("far");
        pool.mark();
        far->resume();
    };
    midway(
        pool, [&] { far->ask(order::StartWrite{at_length(source), at_length(pool.all()), "late"}); }, fence_and_reuse);
    EXPECT_EQ(outcome(far->ask(order::FinishWrite{})), "fenced");
    EXPECT_TRUE(pool.is_marked());
    EXPECT_TRUE(receive_messages(*near, 0).empty());

    far->ask(order::StartWrite{{source}, {pool.all()}, "fresh"});
    EXPECT_EQ(receive_messages(*near, 1).at(0).text, "fresh");
    EXPECT_EQ(difference(pool.text(), original(source)), "");
}

TEST_P(Faults, StoppedPeerGivesAnErrorByTheDeadline) {
    const Span remote = far_region(4 * mib);
    const Buffer local = near_buffer(4 * mib);
    const std::string metadata = far->metadata();
    far->pause();
    Peer unconnected = must(near->connect(metadata));
    for (Peer* through : {&*peer, &unconnected}) {
        Transfer read = through->read({local.all()}, {remote}, {.timeout = 20ms});
        Transfer write = through->write({local.all()}, {remote}, {.timeout = 20ms});
        EXPECT_EQ(outcome(read.wait_for(5s).value()), "timed_out");
        EXPECT_EQ(outcome(write.wait_for(5s).value()), "timed_out");
        EXPECT_GE(read.telemetry().ended - read.telemetry().posted, 20ms);
    }
    far->resume();
    EXPECT_TRUE(works(*peer));
}

TEST_P(Faults, ShutdownEndsWaitsForAPeerOrNotificationThatNeverComes) {
    const std::string metadata = far->metadata();
    far->pause();
    Peer absent = must(near->connect(metadata));
    must(absent.notify("never delivered"));
    Transfer flush = absent.flush({.timeout = 1h});
    auto for_peer = std::async(std::launch::async, [&] { return flush.wait(); });
    auto for_message = std::async(std::launch::async, [&] { return near->receive([](const Notification&) {}, 1h); });
    EXPECT_EQ(for_message.wait_for(10ms), std::future_status::timeout);
    const Time start = Clock::now();
    near->shutdown();
    EXPECT_EQ(outcome(for_peer.get()), "cancelled");
    EXPECT_EQ(outcome(for_message.get()), "cancelled");
    EXPECT_LT(Clock::now() - start, 3s) << "it waited for one of the agent's own timeouts";
}

TEST_P(Faults, PendingReceiveEndsWithinASecondOfShutdownThoughTransfersAreStuck) {
    const Span remote = far_region(8 * mib);
    const Buffer local = near_buffer(8 * mib);
    far->pause();
    Transfer write = peer->write({local.all()}, {remote}, {.timeout = 1h});
    Transfer read = peer->read({local.all()}, {remote}, {.timeout = 1h});
    auto receive = std::async(std::launch::async, [&] { return near->receive([](const Notification&) {}, 1h); });
    EXPECT_EQ(receive.wait_for(20ms), std::future_status::timeout);
    // A hang ends the process.
    alarm(patience.count());
    const Time start = Clock::now();
    near->shutdown();
    EXPECT_EQ(outcome(receive.get()), "cancelled");
    EXPECT_LT(Clock::now() - start, 1s);
    alarm(0);
    EXPECT_EQ(outcome(write.wait()), "cancelled");
    EXPECT_EQ(outcome(read.wait()), "cancelled");
}

TEST_P(Faults, PeerKilledAndRestartedOnTheSamePort100TimesUnderLoad) {
    AgentOptions options = GetParam().options("far");
    const Fd held_port = loopback_socket(options.host, false);
    options.port = Address::of_socket(held_port.get()).port();
    const Buffer scratch = near_buffer(64 * kib);
    // Each new peer numbers its regions from 1, and gets this one first.
    const Span target{GetParam().device ? 1 | device_region_bit : 1, 0, 64 * kib};
    const std::jthread load([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            Transfer read = peer->read({scratch.all()}, {target});
            if (!peer->write({scratch.all()}, {target}).wait()) std::this_thread::sleep_for(1ms);
        }
    });
    // A process takes most of a second to open a device.
    for (int restart = 0; restart < (GetParam().device ? 10 : 100); ++restart) {
        far->kill();
        far.emplace(options);
        far_region(target.length);
        must(peer->update(far->metadata()));
        ASSERT_TRUE(works(*peer)) << "after restart " << restart;
    }
}

TEST_P(Faults, WriteToAPausedReceiverIsNotDone) {
    const Span remote = far_region(100);
    const Buffer local = near_buffer(100);
    far->pause();
    Transfer write = peer->write({local.all()}, {remote});
    EXPECT_TRUE(eventually([&] { return write.telemetry().bytes == 100; }));
    EXPECT_FALSE(write.wait_for(20ms));
    far->resume();
    must(write.wait());
    EXPECT_EQ(far->look(remote.region), local.text());
}

TEST_P(Faults, PostOf100000ShuffledSpansReturnsWithoutThePeer) {
    const Span remote = far_region(100'000 * 96);
    const Buffer local = near_buffer(100'000 * 64);
    const auto spans = Dice(8).shuffled_blocks(remote.region, 100'000, 64, 96);
    far->pause();
    Transfer read = peer->read({local.all()}, spans);
    EXPECT_FALSE(read.poll());
    far->resume();
    must(read.wait());
    EXPECT_EQ(read.telemetry().spans, spans.size());
    EXPECT_EQ(difference(local.text(), gathered(original(remote), spans)), "");
}

TEST(PoolFaults, PoolOfAMillionBlocksIsPreparedWithoutAnEntryForEach) {
    const std::uint64_t before = own_footprint().heap_bytes;
    std::vector<Span> blocks(1'000'000);
    for (std::uint64_t i = 0; i < blocks.size(); ++i) blocks[i] = {1, i * 8192, 4096};
    const BlockTable listed = must(BlockTable::from_spans(std::exchange(blocks, {})));
    // Four thousand times as many: this would not end if it visited them.
    const BlockTable described = must(BlockTable::from_runs({{1, 0, 4096, 4'000'000'000, 8192}}));
    EXPECT_EQ(listed.size(), 1'000'000);
    EXPECT_EQ(must(described.select({0, 3'999'999'999})).bytes(), 8192);
    EXPECT_LT(own_footprint().heap_bytes, before + listed.size());
}

TEST_P(Faults, DescriptorsAndMemoryStayFlatOver100000SmallTransfers) {
    const Span remote = far_region(64);
    const Buffer local = near_buffer(64);
    const auto footprints_after = [&](int transfers) {
        EXPECT_EQ(outcome(move_many(*peer, local.all(), remote, transfers)), "done");
        return std::array{own_footprint(), far->ask(order::Measure{}).footprint};
    };
    const auto before = footprints_after(2000);
    const auto after = footprints_after(GetParam().device ? 10'000 : 100'000);
    for (const int side : {0, 1}) {
        EXPECT_EQ(after[side].descriptors, before[side].descriptors);
        EXPECT_EQ(after[side].shared_mappings, before[side].shared_mappings);
        EXPECT_LT(after[side].heap_bytes, before[side].heap_bytes + 4 * 100'000) << "4 bytes a transfer is a leak";
    }
}

TEST_P(Faults, OffsetsOutOfRangeWrappedOrInARevokedRegionAreRefused) {
    const Span remote = far_region(4 * kib);
    const Span revoked = far_region(4 * kib);
    far->ask(order::Deregister{revoked.region});
    RawCaller caller(far->metadata());
    must(caller.greet(encode_versioned(Hello{"raw"})));
    for (const auto& [extent, refusal] : {std::pair{Extent{remote.region, 16, 4 * kib - 15}, "out_of_range"},
                                          {{remote.region, 16, 4 * kib + 1}, "out_of_range"},
                                          {{remote.region, 16, UINT64_MAX - 7}, "out_of_range"},
                                          {{revoked.region, 16, 0}, "not_found"}}) {
        FrameWriter frames;
        frames.add(wire::Read{1}, wire::bytes_of({&extent, 1}));
        EXPECT_EQ(outcome(caller.exchange(frames)), refusal);
        frames.add(wire::Write{1, 0, 1, 1}, wire::bytes_of({&extent, 1}));
        frames.add_payload(IoList().reset("sixteen bytes...", 16));
        EXPECT_EQ(outcome(caller.exchange(frames)), refusal);
    }
    // The second segment of this span would start at offset 0.
    const Buffer local = near_buffer(mib + kib);
    EXPECT_EQ(outcome(peer->write({local.all()}, {{remote.region, 0 - mib, mib + kib}})), "out_of_range");
    EXPECT_TRUE(works(*peer));
    EXPECT_EQ(difference(far->look(remote.region), original(remote)), "");
}

TEST_P(Faults, WrongKeyIsRefused) {
    for (const auto part : {&psk_tls::Credential::key, &psk_tls::Credential::identity}) {
        Metadata forged = must(decode_metadata(far->metadata()));
        (forged.credential.*part)[0] ^= 1;
        EXPECT_EQ(outcome(must(near->connect(encode_metadata(forged))).flush()), "denied");
    }
    EXPECT_TRUE(works(*peer));
}

TEST_P(Faults, AnotherProtocolVersionIsRefused) {
    const auto of_next_version = [](std::string bytes) { return ++bytes[magic.size()], bytes; };
    EXPECT_EQ(outcome(near->connect(of_next_version(far->metadata()))), "incompatible");
    EXPECT_EQ(outcome(RawCaller(far->metadata()).greet(of_next_version(encode_versioned(Hello{"raw"})))),
              "incompatible");
    EXPECT_TRUE(works(*peer));
}

TEST_P(Faults, PeerInAnotherPidNamespaceWithATinyDevShmWorksAndNamesItsPath) {
    std::vector<std::string> wrapper{"/usr/bin/env", "unshare", "--pid", "--kill-child", "--mount-proc"};
    if (geteuid() != 0) wrapper.emplace_back("--map-root-user");
    wrapper.insert(wrapper.end(), {"sh", "-c", "mount -t tmpfs -o size=1m tmpfs /dev/shm && exec \"$0\""});
    auto trial = wrapper;
    trial.emplace_back("true");
    const int status = must(ChildProcess::start({trial})).wait();
    ASSERT_NE(status, 127) << "this test needs unshare and mount, from util-linux";
    if (status != 0) GTEST_SKIP() << "the kernel refuses the namespaces, for the reason printed above";

    far.emplace(GetParam().options("far"), wrapper);
    const Footprint confined = far->ask(order::Measure{}).footprint;
    ASSERT_EQ(confined.pid, 1);
    ASSERT_EQ(confined.dev_shm_bytes, mib);
    must(peer->update(far->metadata()));
    const Span remote = far_region(4 * mib);
    const Buffer local = near_buffer(4 * mib);
    Transfer read = peer->read({local.all()}, {remote});
    must(read.wait());
    // CUDA's handles need not open across such a border.
    const Telemetry seen = read.telemetry();
    EXPECT_EQ(seen.path, seen.fallback.contains("cannot map the source") ? "shm-ring" : GetParam().name);
    EXPECT_EQ(difference(local.text(), original(remote)), "");
}

}  // namespace
}  // namespace baton::test
