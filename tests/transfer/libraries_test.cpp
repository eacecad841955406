// What the transports that run on UCX and NIXL must do, besides passing the suite that every path passes.

#include <gmock/gmock.h>

#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "baton/capabilities.hpp"
#include "transfer/support/paths.hpp"
#include "transfer/support/relay.hpp"
#include "transfer/transport.hpp"

namespace baton::test {
namespace {

using testing::HasSubstr;

BATON_SUITE_ON(Libraries, library_paths());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Libraries);

std::filesystem::path proc(pid_t process) { return "/proc/" + std::to_string(process); }

bool has_loaded_ucx(pid_t process) {
    std::ifstream maps(proc(process) / "maps");
    return std::string(std::istreambuf_iterator<char>(maps), {}).contains("libucp");
}

/// The hosts of a process's listening TCP sockets, in the kernel's hexadecimal.
std::vector<std::string> listening_hosts(pid_t process) {
    std::set<std::string> descriptors;
    for (const auto& entry : std::filesystem::directory_iterator(proc(process) / "fd")) {
        descriptors.insert(std::filesystem::read_symlink(entry));
    }
    std::vector<std::string> hosts;
    for (const char* table : {"net/tcp", "net/tcp6"}) {
        std::ifstream lines(proc(process) / table);
        for (std::string line; std::getline(lines, line);) {
            std::istringstream words(line);
            const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
            if (fields[3] == "0A" && descriptors.contains("socket:[" + fields[9] + "]")) {
                hosts.push_back(fields[1].substr(0, fields[1].find(':')));
            }
        }
    }
    return hosts;
}

/// Whether all the threads of a process together work for less than a tenth of a while.
bool rests(pid_t process) {
    clockid_t clock{};
    clock_getcpuclockid(process, &clock);
    const auto used = [&] {
        timespec time{};
        clock_gettime(clock, &time);
        return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    };
    const auto before = used();
    std::this_thread::sleep_for(200ms);
    return used() - before < 20ms;
}

TEST_P(Libraries, AreLoadedOnlyWhenChosen) {
    EXPECT_TRUE(has_loaded_ucx(far->pid()));
    EXPECT_FALSE(has_loaded_ucx(Puppet({}).pid()));
}

TEST_P(Libraries, SecondOneIsRefusedInTheSameProcess) {
    const auto other = Agent::create({.transports = {GetParam().transport == "ucx" ? "nixl" : "ucx"}});
    ASSERT_EQ(outcome(other), "incompatible");
    EXPECT_THAT(other.error().message, HasSubstr("has loaded " + GetParam().transport));
}

TEST_P(Libraries, LeaveTheHangUpSignalAlone) {
    struct sigaction action{};
    sigaction(SIGHUP, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
}

TEST_P(Libraries, RefuseToPromiseEncryption) {
    AgentOptions options = GetParam().options("private");
    EXPECT_FALSE(must(capabilities_of(GetParam().transport)).confidential);
    options.encryption = Encryption::always;
    EXPECT_EQ(outcome(Agent::create(options)), "invalid_argument");
}

TEST_P(Libraries, StayOnLoopbackWithTheirAgent) {
    const auto hosts = listening_hosts(far->pid());
    EXPECT_GT(hosts.size(), 1) << "the agent's socket and the library's";
    EXPECT_THAT(hosts, testing::Each("0100007F"));

    // Nothing is dialled here.
    const auto* transport = must(transfer::choose_transports({GetParam().transport})).transports.front();
    EXPECT_TRUE(must(transport->listen({})).is_loopback);
    EXPECT_EQ(outcome(transport->may_dial("192.0.2.1:1", true)), "unavailable");
    EXPECT_EQ(outcome(transport->may_dial("192.0.2.1:1", false)), "done");
}

TEST_P(Libraries, CarryThePayloadThemselves) {
    const Span remote = far_region(8 * mib);
    const Buffer local = near_buffer(8 * mib);
    Relay relay(far->metadata());
    Peer through = must(near->connect(relay.metadata()));
    must(through.read({local.all()}, {remote}).wait());
    EXPECT_EQ(difference(local.text(), original(remote)), "");
    EXPECT_LT(relay.seen().size(), 64 * kib);
}

TEST_P(Libraries, NoThreadSpinsWhenIdleOrWhenThePeerIsStopped) {
    const Span remote = far_region(8 * mib);
    const Buffer local = near_buffer(8 * mib);
    ASSERT_TRUE(works(*peer));
    EXPECT_TRUE(eventually([&] { return rests(getpid()) && rests(far->pid()); }));
    far->pause();
    Transfer write = peer->write({local.all()}, {remote}, {.timeout = 1h});
    EXPECT_TRUE(eventually([&] { return rests(getpid()); }));
    far->resume();
    must(write.wait());
    EXPECT_EQ(difference(far->look(remote.region), local.text()), "");
}

TEST_P(Libraries, ConnectionsThatHaveEndedLeaveNothingBehind) {
    const std::string metadata = far->metadata();
    const auto footprint_after = [&](int connections) {
        for (int i = 0; i < connections; ++i) {
            Peer passing = must(near->connect(metadata));
            EXPECT_EQ(outcome(passing.flush()), "done");
        }
        return own_footprint();
    };
    const Footprint before = footprint_after(2);
    // The last few sockets may still be waiting for the peer to close them.
    EXPECT_LT(footprint_after(30).descriptors, before.descriptors + 10);
}

TEST_P(Libraries, DirectPutsAreTheLibrarysOwnOnUcx) {
    const Span remote = far_region(8, Access::put_short);
    must(peer->put_short(remote.region, 0, bytes_of("at first")));
    must(peer->flush().wait());
    // With its inbox full, the owner acts on nothing in the stream.
    Peer flooding = must(near->connect(far->metadata()));
    const std::string message(max_notification_bytes, 'x');
    std::size_t sent = 0;
    while (sent < 16 || flooding.flush().wait_for(100ms)) sent += flooding.notify(message).has_value();

    must(peer->put_short(remote.region, 0, bytes_of("directly")));
    Transfer flush = peer->flush();
    // A put can be fenced only if it goes through the owner's hands.
    const bool is_direct = !must(capabilities_of(GetParam().transport)).fences_puts;
    EXPECT_EQ(is_direct, GetParam().transport == "ucx");
    EXPECT_FALSE(flush.wait_for(20ms));
    EXPECT_TRUE(eventually([&] { return far->look(remote.region) == (is_direct ? "directly" : "at first"); }));
    far->receive(sent);
    must(flush.wait());
    EXPECT_EQ(far->look(remote.region), "directly");
}

TEST_P(Libraries, PutsIntoARegionThatHasJustGoneDoNoHarm) {
    for (int round = 0; round < 10; ++round) {
        const Span remote = far_region(mib, Access::put_short);
        // The last round may have filled the queue, and this may report its refusals.
        std::ignore = peer->flush().wait();
        must(peer->put_short(remote.region, 0, bytes_of("at first")));
        must(peer->flush().wait());
        const std::jthread putting([&](const std::stop_token& stop) {
            while (!stop.stop_requested()) std::ignore = peer->put_short(remote.region, 8, bytes_of("too late"));
        });
        std::this_thread::sleep_for(1ms);
        far->ask(order::Deregister{remote.region});
    }
    EXPECT_TRUE(works(*peer));
}

}  // namespace
}  // namespace baton::test
