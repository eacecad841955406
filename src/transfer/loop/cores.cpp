#include "transfer/loop/cores.hpp"

#include <sched.h>

#include "base/clock.hpp"

namespace baton::transfer {
namespace {

constexpr std::chrono::milliseconds between_steps_aside{1};

thread_local Time next_step_aside = Time::max();

}  // namespace

std::uint32_t current_core() { return sched_getcpu() + 1; }

void allow_stepping_aside() { next_step_aside = {}; }

void step_aside() {
    const Time now = Clock::now();
    if (now < next_step_aside) return;
    next_step_aside = now + between_steps_aside;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace baton::transfer
