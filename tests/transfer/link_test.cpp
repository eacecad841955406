// The two ends of a connection in memory, interrupted at every point.

#include "transfer/support/paths.hpp"
#include "transfer/support/rig.hpp"

namespace baton::test {
namespace {

using namespace transfer;
using Kind = Operation::Kind;

enum class Whose : bool { near, far };
using Interrupt = std::function<void(Rig&, Operation&, RegionId)>;

/// Interrupts a transfer after each number of steps in turn, and then reuses one side's memory. None of that may be
/// overwritten or sent, the transfer must end as `expected` or be whole, and the connection must go on.
void interrupt_at_every_point(Kind kind, Whose reused, std::string_view expected, const Interrupt& interrupt) {
    const std::size_t size = 40 * kib;
    int interruptions = 0;
    for (int steps = 0, ended_before = 0; ended_before < 3; ++steps) {
        SCOPED_TRACE(steps);
        Dice dice(steps);
        Rig rig(997);
        const Guarded near(rig.near, 2 * size, Access::none);
        const Guarded far(rig.far, 2 * size + 1, Access::read_write);
        // Spans of a few bytes make many small segments, and long ones a single large one.
        const auto here = dice.scattered(1, size, steps % 2 == 0 ? size : 16);
        const auto there = dice.scattered(1, size, size);
        const auto near_bytes = [&] { return gathered(text_of(near.bytes()), here); };
        const auto far_bytes = [&] { return gathered(text_of(far.bytes()), there); };
        const std::string source = kind == Kind::read ? far_bytes() : near_bytes();

        const auto operation = rig.post(kind, here, there, {.notification = "done"});
        for (int i = 0; i < steps; ++i) rig.step();
        ended_before += operation->ended;
        interrupt(rig, *operation, 1);
        const std::string landed = kind == Kind::read ? near_bytes() : far_bytes();
        const Guarded& mine = reused == Whose::near ? near : far;
        mark(mine.bytes());
        rig.settle();

        ASSERT_TRUE(operation->ended);
        ASSERT_TRUE(is_marked(mine.bytes()));
        ASSERT_FALSE(shows_the_marker(text_of((reused == Whose::near ? far : near).bytes())));
        if (operation->result) {
            const bool destination_is_reused = (kind == Kind::read) == (reused == Whose::near);
            const std::string now = kind == Kind::read ? near_bytes() : far_bytes();
            ASSERT_EQ(difference(destination_is_reused ? landed : now, source), "");
        } else {
            ASSERT_EQ(outcome(operation->result), expected);
            ASSERT_FALSE(rig.inbox.has_mail());
            ++interruptions;
        }
        const auto flush = rig.post(Kind::flush, {}, {});
        rig.settle();
        ASSERT_TRUE(flush->ended && flush->result);
    }
    EXPECT_GT(interruptions, 15);
}

TEST(AtEveryPoint, CancelLetsGoOfLocalMemory) {
    for (const Kind kind : {Kind::read, Kind::write}) {
        interrupt_at_every_point(kind, Whose::near, "cancelled",
                                 [](Rig& rig, Operation& posted, RegionId) { rig.cancel(posted); });
    }
}

TEST(AtEveryPoint, FenceStopsAWrite) {
    interrupt_at_every_point(Kind::write, Whose::far, "fenced", [](Rig& rig, auto&&...) { rig.session.fence(1); });
}

TEST(AtEveryPoint, DeregistrationLetsGoOfTheRegion) {
    for (const Kind kind : {Kind::read, Kind::write}) {
        interrupt_at_every_point(kind, Whose::near, "not_found", [](Rig& rig, Operation&, RegionId region) {
            rig.near.remove(region);
            rig.remote.forget_region(region);
        });
        interrupt_at_every_point(kind, Whose::far, "not_found", [](Rig& rig, Operation&, RegionId region) {
            rig.far.remove(region);
            rig.session.forget_region(region);
        });
    }
}

TEST(Posting, CutsOnlyWhatCanBeSentSoon) {
    Rig rig(4 * kib);
    const auto spans = Dice(8).shuffled_blocks(1, 100'000, 64, 96);
    const auto read = rig.post(Kind::read, {{1, 0, 100'000 * 64}}, spans);
    EXPECT_GT(read->telemetry.spans, 0);
    EXPECT_LT(read->telemetry.spans, 10'000);
}

}  // namespace
}  // namespace baton::test
