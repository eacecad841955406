#include "transfer/loop/spin_lock.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <thread>

namespace baton::transfer {
namespace {

TEST(SpinLock, KeepsOthersOutWhileAFavourBeginsAndEnds) {
    SpinLock lock;
    std::uint64_t count = 0;
    std::atomic<std::uint64_t> expected = 0;
    const auto add_until = [&](Time end, std::chrono::microseconds pause) {
        // A clock that runs fast, so that the favour comes back as soon as it has been ended.
        for (Time pretended; Clock::now() < end; ++expected, std::this_thread::sleep_for(pause)) {
            const std::scoped_lock held(lock);
            const std::uint64_t seen = count;
            if (pause.count() == 0) lock.favour_this_thread(pretended += std::chrono::seconds(1));
            std::this_thread::yield();
            count = seen + 1;
        }
    };
    const Time end = Clock::now() + std::chrono::milliseconds(300);
    {
        const std::jthread first(add_until, end, std::chrono::microseconds(10));
        const std::jthread second(add_until, end, std::chrono::microseconds(30));
        add_until(end, {});
    }
    EXPECT_EQ(count, expected);
}

}  // namespace
}  // namespace baton::transfer
