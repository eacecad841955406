#include "base/machine.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <set>
#include <string>

namespace baton::machine {

std::uint32_t cores() {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::set<std::string> sibling_groups;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        std::string siblings = std::to_string(cpu);
        std::ifstream(std::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >> siblings;
        sibling_groups.insert(siblings);
    }
    std::uint64_t count = sibling_groups.size();
    std::uint64_t quota = 0;
    std::uint64_t period = 0;
    if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
        count = std::min(count, quota / period);
    return std::max<std::uint64_t>(count, 1);
}

std::uint64_t available_memory() {
    std::uint64_t available = UINT64_MAX;
    std::ifstream meminfo("/proc/meminfo");
    for (std::string word; meminfo >> word;) {
        if (std::uint64_t kib = 0; word == "MemAvailable:" && meminfo >> kib) available = kib << 10;
    }
    std::uint64_t limit = 0;
    if (std::ifstream("/sys/fs/cgroup/memory.max") >> limit) available = std::min(available, limit);
    return available;
}

void return_free_memory() { malloc_trim(0); }

void allow_many_connections() {
    rlimit files{};
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace baton::machine
