#include "transfer/loop/spin_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/thread.hpp"

namespace baton::transfer {
namespace {

using namespace std::chrono_literals;

/// Ending a favour takes some microseconds, so threads that take turns lose well under a hundredth.
constexpr Duration between_favours = 2ms;

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

/// Signing up takes the kernel milliseconds, which no post should wait for.
bool has_barriers() {
    static std::atomic<bool> signed_up = false;
    static std::once_flag asked;
    std::call_once(asked, [] {
        start_thread("baton-barrier", [] {
            signed_up = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
        }).detach();
    });
    return signed_up;
}

template <class Busy>
void wait_while(std::atomic<int>& waiting, Busy busy) {
    ++waiting;
    for (int tries = 0; busy(); ++tries) {
        if (tries < 500) {
            std::this_thread::yield();
        } else {
            std::this_thread::sleep_for(20us);
        }
    }
    --waiting;
}

}  // namespace

void SpinLock::favour_this_thread(Time now) {
    if (!by_exchange_ || now < next_favour_ || !has_barriers()) return;
    // There is never a second favourite: the first might still be about to store to the flag that they would share.
    void* const self = __builtin_thread_pointer();
    if (favourite_ == nullptr) favourite_ = self;
    favoured_ = favourite_ == self;
    next_favour_ = now + between_favours;
}

void SpinLock::wait_for_holder() {
    wait_while(waiting_, [this] {
        return held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
    });
}

void SpinLock::end_favour() {
    favoured_ = false;
    // After this the favourite either has seen that store, or has made its own visible here.
    check(membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED), "a process that signed up for barriers gets them");
    wait_while(waiting_, [this] { return favourite_inside_.load(std::memory_order_acquire); });
}

}  // namespace baton::transfer
