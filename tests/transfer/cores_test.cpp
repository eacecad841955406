#include "transfer/loop/cores.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

namespace baton::transfer {
namespace {

TEST(Cores, SteppingAsideChangesTheCoreAndKeepsTheAffinity) {
    cpu_set_t before;
    ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
    if (CPU_COUNT(&before) == 1) GTEST_SKIP() << "there is only one core";
    int moves = 0;
    for (int round = 0; round < 20; ++round) {
        std::jthread([&] {
            allow_stepping_aside();
            const std::uint32_t core = current_core();
            step_aside();
            moves += current_core() != core ? 1 : 0;
            cpu_set_t after;
            ASSERT_EQ(sched_getaffinity(0, sizeof after, &after), 0);
            EXPECT_TRUE(CPU_EQUAL(&before, &after));
        }).join();
    }
    // The kernel is free to move it back at once.
    EXPECT_GT(moves, 10);
}

}  // namespace
}  // namespace baton::transfer
