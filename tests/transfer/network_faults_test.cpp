// What a bad network can do to a connection.

#include "transfer/support/paths.hpp"
#include "transfer/support/relay.hpp"

namespace baton::test {
namespace {

BATON_SUITE_ON(NetworkFaults, tcp_paths());

TEST_P(NetworkFaults, DroppedPacketsGiveAnErrorByTheDeadline) {
    const Span remote = far_region(mib);
    const Buffer local = near_buffer(mib);
    Relay relay(far->metadata());
    Peer through = must(near->connect(relay.metadata()));
    relay.arm(Relay::Fault::drop, mib / 2);
    EXPECT_EQ(outcome(through.read({local.all()}, {remote}, {.timeout = 50ms}).wait_for(5s).value()), "timed_out");
}

TEST_P(NetworkFaults, NextTransferReconnectsAfterAReset) {
    const Span remote = far_region(mib);
    const Buffer local = near_buffer(mib);
    Relay relay(far->metadata());
    Peer through = must(near->connect(relay.metadata()));
    relay.arm(Relay::Fault::reset, mib / 2);
    EXPECT_EQ(outcome(through.write({local.all()}, {remote})), "unavailable");
    EXPECT_TRUE(works(through));
}

BATON_SUITE_ON(EncryptedFaults, path_named("tls"));

TEST_P(EncryptedFaults, FlippedBitFailsTheTransferAndLandsNoWrongByte) {
    const Span remote = far_region(mib);
    const Buffer local = near_buffer(mib);
    local.fill(remote.region);
    Relay relay(far->metadata());
    Peer through = must(near->connect(relay.metadata()));
    Dice dice(5);
    for (int round = 0; round < 12; ++round) {
        must(through.flush().wait());
        // Not in the first record's length, which would only make the peer wait for more.
        relay.arm(Relay::Fault::flip, 5 + dice.below(mib / 2));
        EXPECT_FALSE(round % 2 == 0 ? through.read({local.all()}, {remote}).wait()
                                    : through.write({local.all()}, {remote}).wait());
    }
    EXPECT_TRUE(works(through));
    // Both sides began with the same bytes, so any change is damage.
    EXPECT_EQ(difference(local.text(), original(remote)), "");
    EXPECT_EQ(difference(far->look(remote.region), original(remote)), "");
}

TEST_P(NetworkFaults, RelaySeesPayloadsOnlyOnAPlainLink) {
    const Span remote = far_region(64 * kib);
    const Buffer local = near_buffer(64 * kib);
    Relay relay(far->metadata());
    // It is enough for one end to ask for encryption.
    Agent lax = must(Agent::create({.transports = {"tcp"}, .encryption = Encryption::never}));
    must(must(lax.connect(relay.metadata())).flush({.notification = "a private message"}).wait());
    far->receive(1);
    Peer through = must(near->connect(relay.metadata()));
    must(through.read({local.all()}, {remote}).wait());
    const bool plain = GetParam().encryption != Encryption::always;
    EXPECT_EQ(relay.seen().contains(local.text().substr(1000, 16)), plain);
    EXPECT_EQ(relay.seen().contains("a private message"), plain);
}

TEST_P(NetworkFaults, DeadInterfaceListedFirstIsPassedOver) {
    AgentOptions options = GetParam().options("far");
    const Fd silent = loopback_socket(options.host, true);
    const Fd refusing = loopback_socket(options.host, false);
    options.advertise = {Address::of_socket(silent.get()).to_string(), Address::of_socket(refusing.get()).to_string(),
                         options.host};
    far.emplace(options);
    must(peer->update(far->metadata()));
    EXPECT_TRUE(works(*peer));
}

}  // namespace
}  // namespace baton::test
