// What two cores can do with no protocol: both know every block's place before the clock starts.
// Blocks are a power of two in size, and at least a cache line.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/uio.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <map>
#include <thread>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "base/fd.hpp"
#include "job.hpp"
#include "measure/transfer/message_loops.hpp"

namespace baton::perf {
namespace {

using Blocks = std::span<iovec>;
using Copy = void (*)(void* to, const void* from, std::size_t size);
/// One core's share of a transfer. `core` is 0 or 1.
using Share = std::function<void(int core, Blocks to, Blocks from)>;

struct alignas(128) Counter : std::atomic<std::uint64_t> {};

void cached_copy(void* to, const void* from, std::size_t size) { std::memcpy(to, from, size); }

#if defined(__x86_64__)
[[gnu::target("avx2")]] void streaming_copy(void* to, const void* from, std::size_t size) {
    const auto* source = static_cast<const __m256i*>(from);
    for (__m256i& vector : std::span(static_cast<__m256i*>(to), size / sizeof(__m256i))) {
        _mm256_stream_si256(&vector, *source++);
    }
}
#else
constexpr Copy streaming_copy = cached_copy;
#endif

/// The time from when both threads are running until both are done.
Duration on_two_cores(const std::function<void(int)>& work) {
    Counter step{};
    const auto await = [&](std::uint64_t value) {
        while (step.load() != value) {
        }
    };
    const std::jthread second([&] {
        for (const std::uint64_t waited : {0, 2}) {
            await(waited);
            if (waited > 0) work(1);
            ++step;
        }
    });
    await(1);
    const Time start = Clock::now();
    ++step;
    work(0);
    await(3);
    return Clock::now() - start;
}

Blocks half(Blocks blocks, int core) {
    return core == 0 ? blocks.first(blocks.size() / 2) : blocks.subspan(blocks.size() / 2);
}

Share mapped(Copy copy) {
    return [copy](int core, Blocks to, Blocks from) {
        const iovec* source = half(from, core).data();
        for (const iovec& block : half(to, core)) copy(block.iov_base, source++->iov_base, block.iov_len);
    };
}

/// The kernel takes the same path whether the process is this one or another.
void cross_process(int core, Blocks to, Blocks from) {
    to = half(to, core);
    from = half(from, core);
    for (std::size_t at = 0; at < to.size(); at += IOV_MAX) {
        const std::size_t count = std::min<std::size_t>(IOV_MAX, to.size() - at);
        check(process_vm_readv(getpid(), &to[at], count, &from[at], count, 0) > 0, "process_vm_readv is allowed");
    }
}

/// One core copies into a ring that fits in the cache, and the other out of it.
class Ring {
public:
    void move(Copy fill, int core, Blocks to, Blocks from) {
        const bool fills = core == 0;
        Counter& mine = fills ? filled_ : emptied_;
        const Counter& other = fills ? emptied_ : filled_;
        const std::size_t lead = fills ? bytes_.size() : 0;
        const std::size_t piece = std::min(to[0].iov_len, step_bytes);
        std::uint64_t at = mine;
        std::uint64_t limit = 0;
        for (const iovec& block : fills ? from : to) {
            for (std::size_t done = 0; done < block.iov_len; done += piece) {
                while (at + piece > limit) limit = other.load(std::memory_order_acquire) + lead;
                char* outside = static_cast<char*>(block.iov_base) + done;
                char* inside = &bytes_[at % bytes_.size()];
                fills ? fill(inside, outside, piece) : streaming_copy(outside, inside, piece);
                at += piece;
                // This also waits for streaming stores.
                if (at % step_bytes == 0) mine.store(at);
            }
        }
        mine.store(at);
    }

    void rewind() {
        filled_.store(0);
        emptied_.store(0);
    }

private:
    static constexpr std::size_t step_bytes = 64 << 10;

    alignas(4096) std::array<char, 1 << 20> bytes_{};
    Counter filled_{};
    Counter emptied_{};
};

/// A loopback connection, with gathering writes and scattering reads.
class Connection {
public:
    Connection() {
        const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
        sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        auto* address = reinterpret_cast<sockaddr*>(&loopback);
        socklen_t size = sizeof loopback;
        const int on = 1;
        check(bind(listener.get(), address, size) == 0 && ::listen(listener.get(), 1) == 0 &&
                  getsockname(listener.get(), address, &size) == 0 && connect(sender_.get(), address, size) == 0 &&
                  setsockopt(sender_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0,
              "loopback TCP works");
        receiver_ = Fd(accept(listener.get(), nullptr, nullptr));
    }

    /// Each call names at most `call_bytes`, or one block. Both ends spin, as a sleeper is woken on its waker's core.
    void move(std::size_t call_bytes, int core, Blocks to, Blocks from) const {
        Blocks left = core == 0 ? from : to;
        const std::size_t most = std::clamp<std::size_t>(call_bytes / left[0].iov_len, 1, IOV_MAX);
        while (!left.empty()) {
            msghdr call{.msg_iov = left.data(), .msg_iovlen = std::min(most, left.size())};
            pollfd ready{core == 0 ? sender_.get() : receiver_.get(), core == 0 ? short{POLLOUT} : short{POLLIN}, 0};
            while (poll(&ready, 1, 0) == 0) {
            }
            const ssize_t moved = core == 0 ? sendmsg(ready.fd, &call, MSG_DONTWAIT) : recvmsg(ready.fd, &call, 0);
            if (moved < 0 && errno == EAGAIN) continue;
            check(moved > 0, "the connection holds");
            for (auto rest = static_cast<std::size_t>(moved); rest > 0;) {
                const std::size_t part = std::min(rest, left[0].iov_len);
                left[0] = {static_cast<char*>(left[0].iov_base) + part, left[0].iov_len - part};
                if (left[0].iov_len == 0) left = left.subspan(1);
                rest -= part;
            }
        }
    }

private:
    Fd sender_{socket(AF_INET, SOCK_STREAM, 0)};
    Fd receiver_;
};

std::vector<iovec> list_blocks(const CallerMemory& pool, const Layout& layout, const Slots& slots) {
    std::vector<iovec> blocks;
    for (const std::uint32_t slot : slots) blocks.push_back({&pool.bytes()[layout.offset(slot)], layout.block_bytes});
    return blocks;
}

Result<> time_blocks(const Job& job, const Reporter& report) {
    static Ring ring;
    const Connection connection;
    std::map<std::string, Share> ways;
    if (job.transport == "tcp") {
        for (const std::size_t kib : {256, 1024, 4096}) {
            ways[std::format("calls of {} KiB", kib)] = std::bind_front(&Connection::move, &connection, kib << 10);
        }
    } else if (job.plan.memory == "caller") {
        ways = {{"ring", std::bind_front(&Ring::move, &ring, cached_copy)},
                {"ring, streamed in", std::bind_front(&Ring::move, &ring, streaming_copy)},
                {"process_vm_readv", cross_process}};
    } else {
        ways = {{"memcpy", mapped(cached_copy)}, {"streaming stores", mapped(streaming_copy)}};
    }
    BATON_LET(source, CallerMemory::allocate(job.plan.workload.pool_bytes, !job.plan.small_pages));
    BATON_LET(destination, CallerMemory::allocate(job.plan.workload.pool_bytes, !job.plan.small_pages));
    std::uint64_t seed = 0;
    fill_pool(source.bytes(), 0);
    for (const std::uint64_t size : job.plan.sizes) {
        BATON_LET(layout, job.plan.workload.layout(size));
        for (const auto& [name, share] : ways) {
            const auto round = [&](Timings& times) {
                const Placement placement(layout, ++seed);
                auto from = list_blocks(source, layout, placement.from);
                auto to = list_blocks(destination, layout, placement.to);
                ring.rewind();
                const Duration time = on_two_cores([&](int core) { share(core, to, from); });
                times.sample(time, 1);
                times.end_round(time, 1);
                return check_blocks(destination.bytes(), layout, placement, 0);
            };
            BATON_LET(timings, run_rounds(job.plan.rounds, round));
            report({job.transport, name, "", size, layout.blocks, std::move(timings)});
        }
    }
    return {};
}

/// Two cache lines, one for each direction.
struct LinePort {
    bool signal(std::uint64_t number) {
        out.store(number, std::memory_order_release);
        return true;
    }
    bool post(std::uint64_t number) { return signal(number); }
    [[nodiscard]] std::uint64_t heard() const { return in.load(std::memory_order_acquire); }
    static bool intact(std::uint64_t after, std::uint64_t number) { return number == after + 1; }

    Counter& in;
    Counter& out;
};

Result<> time_cache_line(const Job& job, const Reporter& report) {
    Counter there{};
    Counter back{};
    LinePort near{back, there};
    LinePort far{there, back};
    const std::jthread second([&] { std::ignore = echo(far); });
    BATON_LET(timings, time_messages(near, job.plan));
    report({job.transport, "cache line", "", sizeof(std::uint64_t), 1, std::move(timings)});
    return {};
}

}  // namespace
}  // namespace baton::perf

int main(int argc, char** argv) {
    using namespace baton::perf;
    return run_job(argc, argv, [](const Job& job, const Reporter& report) {
        return job.plan.moves_blocks() ? time_blocks(job, report) : time_cache_line(job, report);
    });
}
