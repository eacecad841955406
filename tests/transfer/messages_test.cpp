// Notifications, puts and flushes.

#include "transfer/support/paths.hpp"

namespace baton::test {
namespace {

BATON_SUITE_ON(Messages, host_paths());
BATON_SUITE_ON(Notifying, all_paths());

std::span<const std::byte> word(const std::uint64_t& value) { return std::as_bytes(std::span(&value, 1)); }

/// Calls `queue` until there is room for what it queues.
void insist(Agent& agent, const std::function<Result<>()>& queue) {
    Result<> queued;
    while (outcome(queued = queue()) == "would_block") agent.progress();
    must(queued);
}

TEST_P(Messages, ArriveWholeAndInOrderUnderTheSendersName) {
    std::vector<Message> sent{{"near", ""}, {"near", pattern(max_notification_bytes, 1)}};
    Dice dice(3);
    for (int i = 0; i < 2000; ++i) sent.push_back({"near", pattern(dice.size(4 * kib), i)});
    for (const Message& message : sent) insist(*near, [&] { return peer->notify(message.text); });
    EXPECT_TRUE(far->receive(sent.size()) == sent);
    EXPECT_EQ(outcome(peer->notify(std::string(max_notification_bytes + 1, 'x'))), "invalid_argument");
}

TEST_P(Notifying, ComesAfterItsData) {
    const Span source = far_region(6 * mib);
    const Buffer local = near_buffer(6 * mib);
    const std::string expected = original(source);
    far->ask(order::Connect{near->metadata()});
    far->ask(order::StartWrite{{source}, {local.all()}, "written"});
    const auto check = [&](const Notification& notification) {
        // The last bytes are the likeliest to be late.
        EXPECT_TRUE(local.text().ends_with(std::string_view(expected).substr(6 * mib - 64)));
        EXPECT_EQ(difference(local.text(), expected), "");
        EXPECT_EQ(notification.peer, "far");
    };
    EXPECT_EQ(must(near->receive(check, patience)), 1);
}

TEST_P(Notifying, OnlyATransferThatIsDoneNotifies) {
    const Span remote = far_region(100);
    const Buffer local = near_buffer(100);
    EXPECT_EQ(outcome(peer->write({local.all()}, {{remote.region, 1, 100}}, {.notification = "refused"})),
              "out_of_range");
    far->pause();
    peer->write({local.all()}, {remote}, {.notification = "cancelled"}).cancel();
    far->resume();
    must(peer->read({local.all()}, {remote}, {.notification = "read"}).wait());
    must(peer->flush().wait());
    EXPECT_TRUE(far->receive(1) == (std::vector<Message>{{"near", "read"}}));
}

TEST_P(Messages, LastOnesOutliveTheirHandle) {
    must(must(near->connect(far->metadata())).notify("sent before there was a connection"));
    EXPECT_EQ(far->receive(1).size(), 1);
}

TEST_P(Messages, LastOnesOutliveTheirHandleAndThenItsAgent) {
    EXPECT_EQ(outcome(peer->flush()), "done");
    for (int i = 0; i < 10; ++i) must(peer->notify("one of a burst"));
    peer.reset();
    near->shutdown();
    EXPECT_EQ(far->receive(10).size(), 10);
}

TEST_P(Messages, SenderIsHeldBackUntilTheyAreReceived) {
    const std::string message = pattern(64 * kib, 2);
    std::size_t sent = 0;
    // A flush that does not come back shows that the peer has stopped reading, and is not just slow.
    for (bool moving = true; moving; moving = peer->flush().wait_for(100ms).has_value()) {
        while (sent < 2000 && peer->notify(message)) ++sent;
        ASSERT_LT(sent, 2000) << "nothing bounds the queues";
    }
    const auto messages = far->receive(sent);
    EXPECT_EQ(std::ranges::count(messages, Message{"near", message}), sent);
    EXPECT_EQ(outcome(peer->flush()), "done");
}

TEST_P(Messages, PutsLandInOrderWhetherQueuedOrStoredDirectly) {
    for (const Access access : {Access::write, Access::put_short}) {
        const Span remote = far_region(kib, access);
        std::string model = original(remote);
        Dice dice(4);
        for (int i = 0; i < 3000; ++i) {
            const std::string bytes = pattern(dice.one_in(2) ? 8 : dice.size(max_put_short_bytes), i);
            const std::uint64_t offset = dice.below(kib - bytes.size() + 1);
            insist(*near, [&] { return peer->put_short(remote.region, offset, bytes_of(bytes)); });
            model.replace(offset, bytes.size(), bytes);
            if (dice.one_in(500)) must(peer->flush().wait());
        }
        must(peer->flush().wait());
        EXPECT_EQ(difference(far->look(remote.region), model), "");
    }
}

TEST_P(Messages, FullQueueRefusesPutsAndLosesNone) {
    const Span remote = far_region(8);
    far->pause();
    std::uint64_t accepted = 0;
    Result<> put;
    while ((put = peer->put_short(remote.region, 0, word(accepted + 1)))) ASSERT_LT(++accepted, 10'000'000);
    EXPECT_EQ(outcome(put), "would_block");
    far->resume();
    must(peer->flush().wait());
    EXPECT_EQ(far->look(remote.region), text_of(word(accepted)));
}

TEST_P(Messages, FlushReportsARefusedPutOnce) {
    const Span direct = far_region(16, Access::put_short);
    const Span read_only = far_region(16, Access::read);
    const auto flushed_after = [&](RegionId region, std::uint64_t offset) {
        must(peer->put_short(region, offset, word(7)));
        return outcome(peer->flush());
    };
    EXPECT_EQ(flushed_after(direct.region, 8), "done");
    EXPECT_EQ(flushed_after(direct.region, 9), "out_of_range");
    EXPECT_EQ(flushed_after(direct.region, UINT64_MAX - 3), "out_of_range");
    EXPECT_EQ(flushed_after(read_only.region, 0), "denied");
    EXPECT_EQ(flushed_after(direct.region, 0), "done");
    far->ask(order::Deregister{direct.region});
    must(peer->flush().wait());
    EXPECT_EQ(flushed_after(direct.region, 0), "not_found");
    EXPECT_EQ(outcome(peer->put_short(direct.region, 0, bytes_of(pattern(max_put_short_bytes + 1, 0)))),
              "invalid_argument");
}

TEST_P(Messages, FlushReportsWhatALostConnectionTookWithIt) {
    far->pause();
    must(peer->notify("lost"));
    far->kill();
    far.emplace(GetParam().options("far"));
    must(peer->update(far->metadata()));
    EXPECT_EQ(outcome(peer->flush()), "unavailable");
    EXPECT_EQ(outcome(peer->flush()), "done");
}

BATON_SUITE_ON(DirectPuts, path_named("ring"));

TEST_P(DirectPuts, NeedNothingOfTheOwner) {
    const Span remote = far_region(8, Access::put_short);
    must(peer->put_short(remote.region, 0, word(0)));
    must(peer->flush().wait());
    far->pause();
    // Far more than the queue would hold.
    const std::uint64_t count = 200'000;
    for (std::uint64_t i = 1; i <= count; ++i) must(peer->put_short(remote.region, 0, word(i)));
    far->resume();
    EXPECT_EQ(far->look(remote.region), text_of(word(count)));
}

}  // namespace
}  // namespace baton::test
