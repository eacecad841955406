// Who may reach what, and the lives of agents, regions and handles.

#include <sys/resource.h>

#include <future>
#include <set>
#include <thread>

#include "transfer/support/paths.hpp"
#include "transfer/support/relay.hpp"

namespace baton::test {
namespace {

BATON_SUITE_ON(Rights, all_paths());
BATON_SUITE_ON(Puts, host_paths());
BATON_SUITE_ON(Lifetimes, all_paths());
BATON_SUITE_ON(MappedMemory, path_named("mapped"));

TEST_P(Rights, AccessIsCheckedByTheOwner) {
    const Buffer local = near_buffer(100, Access::none);
    for (const auto& [access, to_write, to_read] : {std::tuple{Access::none, "denied", "denied"},
                                                    {Access::read, "denied", "done"},
                                                    {Access::write, "done", "denied"},
                                                    {Access::read_write, "done", "done"},
                                                    {Access::put_short, "done", "done"}}) {
        const Span remote = far_region(100, access);
        local.fill(0);
        const Result<> written = peer->write({local.all()}, {remote}).wait();
        EXPECT_EQ(outcome(written), to_write);
        EXPECT_EQ(far->look(remote.region), written ? pattern(100, 0) : original(remote));
        local.mark();
        const Result<> read = peer->read({local.all()}, {remote}).wait();
        EXPECT_EQ(outcome(read), to_read);
        EXPECT_EQ(local.is_marked(), !read);
    }
}

TEST_P(Rights, RegionForOnePeerNeedsThatPeersKey) {
    const Span shared = far_region(10);
    const Span hers = far_region(10, Access::read, "alice");
    const Buffer local = near_buffer(10);
    for (const char* other : {"", "bob"}) {
        must(peer->update(far->metadata(other)));
        ASSERT_EQ(peer->regions().size(), 1);
        EXPECT_EQ(peer->regions()[0].id, shared.region);
        EXPECT_EQ(outcome(peer->read({local.all()}, {hers})), "denied");
    }
    must(peer->update(far->metadata("alice")));
    EXPECT_EQ(peer->name(), "far");
    EXPECT_EQ(peer->regions().size(), 2);
    EXPECT_EQ(outcome(peer->read({local.all()}, {hers}, {.notification = "read"})), "done");
    EXPECT_EQ(far->receive(1).at(0).peer, "alice");

    Agent impostor = must(Agent::create(GetParam().options("alice")));
    EXPECT_EQ(outcome(must(impostor.connect(far->metadata())).flush()), "denied");
}

TEST_P(Rights, RevokedPeerIsRefusedUntilItHasNewMetadata) {
    Peer keyed = must(near->connect(far->metadata("alice")));
    for (const auto& [name, through] : {std::pair{"near", &*peer}, {"alice", &keyed}}) {
        ASSERT_TRUE(works(*through));
        far->ask(order::Revoke{name});
        // The first may be lost with the old connection, before the peer knows why.
        EXPECT_FALSE(through->flush().wait());
        EXPECT_EQ(outcome(through->flush()), "denied");
        must(through->update(far->metadata(name)));
        EXPECT_TRUE(works(*through));
    }
}

TEST_P(Puts, FenceStopsQueuedPutsOfOnePeerOnly) {
    const Span remote = far_region(4);
    Peer other = must(near->connect(far->metadata("other")));
    const std::string before_fence = far->metadata("fenced");
    far->ask(order::Fence{"fenced"});
    // It has not heard of the fence until it has connected, which a stopped owner keeps it from.
    far->pause();
    Peer fenced = must(near->connect(before_fence));
    must(fenced.put_short(remote.region, 0, bytes_of("no")));
    far->resume();
    must(other.put_short(remote.region, 2, bytes_of("ok")));
    EXPECT_EQ(outcome(fenced.flush()), "fenced");
    EXPECT_EQ(outcome(other.flush()), "done");
    EXPECT_EQ(far->look(remote.region), original(remote).substr(0, 2) + "ok");
    EXPECT_TRUE(works(fenced));
}

TEST_P(MappedMemory, WriteShowsItsSourceRegionOnlyIfEveryPeerMayReadAndNoneStore) {
    const Span remote = far_region(100);
    for (const auto& [access, audience, path] : {std::tuple{Access::read, "", "shm-mapped"},
                                                 {Access::read, "alice", "shm-ring"},
                                                 {Access::none, "", "shm-ring"},
                                                 {Access::write, "", "shm-ring"},
                                                 {Access::put_short, "", "shm-ring"}}) {
        const Region source = must(near->allocate(100, access, audience));
        Transfer write = peer->write({source.all()}, {remote});
        must(write.wait());
        EXPECT_EQ(write.telemetry().path, path);
    }
}

TEST_P(MappedMemory, PeerUnmapsARegionThatIsDeregistered) {
    const std::uint64_t before = own_footprint().shared_mappings;
    const Span remote = far_region(100);
    must(peer->read({near_buffer(100).all()}, {remote}).wait());
    EXPECT_EQ(own_footprint().shared_mappings, before + 1);
    far->ask(order::Deregister{remote.region});
    EXPECT_TRUE(eventually([&] { return own_footprint().shared_mappings == before; }));
}

TEST_P(Lifetimes, DeregisteringMidReadFailsItAndSparesTheMemory) {
    const Span remote = far_region(8 * mib);
    Buffer local = near_buffer(8 * mib);
    std::optional<Transfer> read;
    const auto deregister_and_reuse = [&] {
        local.region.deregister();
        local.mark();
    };
    midway(local, [&] { read = peer->read(at_length(local.all()), at_length(remote)); }, deregister_and_reuse);
    EXPECT_EQ(outcome(read->wait()), "not_found");
    EXPECT_TRUE(works(*peer));
    EXPECT_TRUE(local.is_marked());
}

TEST_P(Lifetimes, NoLateByteLandsOnceTheOwnerDeregistersOrRevokes) {
    const Span source = far_region(8 * mib);
    far->ask(order::Connect{near->metadata()});
    for (const bool revoke : {false, true}) {
        Buffer pool = near_buffer(8 * mib);
        const auto shut_out_and_reuse = [&] {
            revoke ? near->revoke("far") : pool.region.deregister();
            pool.mark();
        };
        midway(
            pool, [&] { far->ask(order::StartWrite{at_length(source), at_length(pool.all()), "late"}); },
            shut_out_and_reuse);
        EXPECT_EQ(outcome(far->ask(order::FinishWrite{})), revoke ? "unavailable" : "not_found");
        EXPECT_TRUE(receive_messages(*near, 0).empty());
        EXPECT_TRUE(pool.is_marked());
    }
}

TEST_P(Lifetimes, DestroyingAHandleCancels) {
    far->pause();
    std::promise<Result<>> ended;
    std::ignore = peer->flush({.on_end = [&](const Result<>& result, const Telemetry&) { ended.set_value(result); }});
    EXPECT_EQ(outcome(ended.get_future().get()), "cancelled");
    Transfer flush = peer->flush();
    peer.reset();
    EXPECT_EQ(outcome(flush.wait()), "cancelled");
}

TEST_P(Lifetimes, HandlesOutliveTheirAgent) {
    const Span remote = far_region(mib, Access::put_short);
    Buffer local = near_buffer(mib);
    const std::string metadata = far->metadata();
    far->pause();
    Transfer read = peer->read({local.all()}, {remote});
    near.reset();
    EXPECT_EQ(outcome(read.wait()), "cancelled");
    EXPECT_EQ(outcome(peer->update(metadata)), "done");
    EXPECT_EQ(outcome(peer->write({local.all()}, {remote})), "cancelled");
    EXPECT_EQ(outcome(peer->notify("late")), "cancelled");
    EXPECT_EQ(outcome(peer->put_short(remote.region, 0, bytes_of("late"))), "cancelled");
    local.region.deregister();
    local.mark();
}

TEST_P(Lifetimes, CallbackMayDestroyTheAgent) {
    std::promise<void> destroyed;
    far->pause();
    const auto destroy = [&, agent = std::make_shared<std::optional<Agent>>(std::move(near))](auto&&...) {
        agent->reset();
        destroyed.set_value();
    };
    peer->flush({.timeout = 5ms, .on_end = destroy}).detach();
    destroyed.get_future().get();
    EXPECT_EQ(outcome(peer->flush()), "cancelled");
}

TEST_P(Lifetimes, TwoHundredPeersOnOneAgent) {
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);

    const Span remote = far_region(200 * kib);
    const std::string metadata = far->metadata();
    std::vector<Agent> agents;
    std::vector<Buffer> buffers;
    std::vector<Peer> peers;
    std::vector<Transfer> writes;
    std::string expected;
    // A library opens a connection so slowly that the last of 200 in a queue could pass the limit on connecting.
    const std::uint64_t at_once = library_paths().empty() ? 200 : 20;
    for (std::uint64_t i = 0; i < 200; ++i) {
        if (i >= at_once) must(writes[i - at_once].wait());
        Agent& agent = agents.emplace_back(must(Agent::create(GetParam().options(std::to_string(i)))));
        const Buffer& buffer = buffers.emplace_back(
            make_buffer(agent, {.size = kib, .allocated = GetParam().allocated, .device = GetParam().device}, i));
        expected += buffer.text();
        peers.push_back(must(agent.connect(metadata)));
        writes.push_back(peers.back().write({buffer.all()}, {{remote.region, i * kib, kib}}, {.notification = ""}));
    }
    for (Transfer& write : writes) must(write.wait());
    std::set<std::string> senders;
    for (const Message& message : far->receive(200)) senders.insert(message.peer);
    EXPECT_EQ(senders.size(), 200);
    EXPECT_EQ(difference(far->look(remote.region), expected), "");
}

TEST_P(Lifetimes, IdleAgentsSleep) {
    ASSERT_TRUE(works(*peer));
    // A thread that spins is never asleep, and one that naps is switched out each time.
    EXPECT_TRUE(eventually([&] {
        const auto before = std::pair(switches_if_asleep(getpid()), switches_if_asleep(far->pid()));
        if (!before.first || !before.second) return false;
        std::this_thread::sleep_for(100ms);
        return before == std::pair(switches_if_asleep(getpid()), switches_if_asleep(far->pid()));
    }));
    EXPECT_TRUE(works(*peer));
}

TEST(Agents, ShutDownWhileTheirThreadStandsBack) {
    for (int round = 0; round < 100; ++round) {
        Agent agent = must(Agent::create({.transports = {"shm"}}));
        Peer self = must(agent.connect(agent.metadata()));
        for (int i = 0; i < round; ++i) EXPECT_EQ(outcome(self.flush()), "done");
    }
}

TEST(Agents, FenceWhileConnectionsOfThatPeerComeAndGo) {
    Agent owner = must(Agent::create({.transports = {"shm"}}));
    Agent visitor = must(Agent::create({.name = "visitor"}));
    const std::jthread fencing([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) owner.fence("visitor");
    });
    for (int round = 0; round < 30; ++round)
        EXPECT_EQ(outcome(must(visitor.connect(owner.metadata())).flush()), "done");
}

TEST(Agents, UseTheFastestTransportThatBothHave) {
    Agent both = must(Agent::create({.transports = {"tcp", "shm"}}));
    Agent tcp = must(Agent::create({.transports = {"tcp"}}));
    Agent shm = must(Agent::create({.transports = {"shm"}}));
    const auto transport_to = [&](Agent& other) {
        Peer peer = must(both.connect(other.metadata()));
        Transfer flush = peer.flush();
        must(flush.wait());
        return flush.telemetry().transport;
    };
    EXPECT_EQ(transport_to(both), "shm");
    EXPECT_EQ(transport_to(tcp), "tcp");
    EXPECT_EQ(outcome(shm.connect(tcp.metadata())), "incompatible");
    for (const TransportStatus& status : probe_transports()) EXPECT_NE(status.reason, "") << status.name;
}

TEST(Agents, RefuseBadSettingsAndArguments) {
    EXPECT_EQ(outcome(Agent::create({.name = std::string(256, 'x')})), "invalid_argument");
    EXPECT_EQ(outcome(Agent::create({.transports = {"pigeon"}})), "invalid_argument");
    const Fd taken = loopback_socket("127.0.0.1", true);
    EXPECT_EQ(outcome(Agent::create({.port = Address::of_socket(taken.get()).port()})), "unavailable");

    Agent agent = must(Agent::create());
    EXPECT_EQ(outcome(agent.connect("not metadata")), "invalid_argument");
    EXPECT_EQ(outcome(agent.allocate(0, Access::read)), "invalid_argument");
    EXPECT_EQ(outcome(agent.allocate(SIZE_MAX, Access::read)), "exhausted");
    EXPECT_EQ(outcome(agent.register_memory({}, Access::put_short)), "invalid_argument");
    agent.shutdown();
    EXPECT_EQ(outcome(agent.allocate(1, Access::read)), "cancelled");
    EXPECT_EQ(outcome(agent.connect(agent.metadata())), "cancelled");
}

}  // namespace
}  // namespace baton::test
