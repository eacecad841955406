// Scattered blocks between two processes on one GPU, against CUDA's own copies and against host memory over TCP.
// Every round has fresh places, and every byte that Baton moves is checked.

#include <sys/socket.h>
#include <sys/wait.h>

#include <map>
#include <print>

#include "base/codec.hpp"
#include "base/fd.hpp"
#include "driver_copies.hpp"
#include "measure/transfer/block_loops.hpp"

namespace baton::perf {
namespace {

constexpr std::uint64_t kib = 1 << 10;
constexpr std::uint64_t mib = 1 << 20;
constexpr std::uint32_t layers = 32;
constexpr int repeats = 3;

struct Talk {
    template <class T>
    Result<> say(const T& value) const {
        const std::string bytes = codec::encode(value);
        return send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0 ? Result<>()
                                                                                : fail_errno("cannot send");
    }

    template <class T>
    [[nodiscard]] Result<T> hear() const {
        std::string bytes(4 * kib, '\0');
        bytes.resize(std::max<ssize_t>(recv(socket.get(), bytes.data(), bytes.size(), 0), 0));
        if (auto value = codec::decode<T>(bytes)) return std::move(*value);
        return fail(Errc::unavailable, "the other process has ended");
    }

    Fd socket;
};

struct Setting {
    AgentOptions agent;
    Plan plan;
};

Setting setting(std::string memory, std::vector<std::uint64_t> sizes, Workload workload, AgentOptions agent = {}) {
    return {
        std::move(agent),
        {"kv_blocks", std::move(sizes), {.warm_up = 1, .timed = 5}, {"read", "write"}, workload, std::move(memory)}};
}

Result<> follow(const Talk& talk) {
    while (const auto next = talk.hear<Setting>()) {
        BATON_LET(agent, Agent::create(next->agent));
        BATON_LET(pool, Pool::create(agent, next->plan));
        BATON_TRY(talk.say(agent.metadata()));
        BATON_TRY(follow_block_rounds(talk, next->plan, pool.view()));
    }
    return {};
}

/// Median rates in GB/s, by the name of what was timed.
struct Row {
    std::string title;
    std::string path;
    std::map<std::string, double> rates;
};

class Samples {
public:
    Result<> add(const std::string& name, Result<Duration> time) {
        return time.transform([&](Duration taken) { times_[name].push_back(taken); });
    }

    Row finish(const Measurement& cell) {
        Row row{std::format("{} | {} | {}", cell.size, cell.blocks, cell.operation), cell.path};
        for (auto& [name, times] : std::exchange(times_, {})) {
            std::ranges::sort(times);
            row.rates[name] = static_cast<double>(cell.size * cell.blocks) / seconds(times[times.size() / 2]) / 1e9;
        }
        return row;
    }

private:
    std::map<std::string, std::vector<Duration>> times_;
};

Result<SpanList> select(const Layout& layout, RegionId region, const Slots& slots) {
    std::vector<BlockRun> runs(layers);
    const std::uint32_t count = layout.slots / layers;
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
        runs[layer] = {region, layout.offset(layer * count), layout.block_bytes, count, layout.block_bytes};
    }
    return BlockTable::from_runs(std::move(runs)).and_then([&](const BlockTable& table) {
        return table.select(slots);
    });
}

Result<std::vector<Row>> measure(const Talk& talk, const Setting& setting, bool with_driver = false) {
    BATON_TRY(talk.say(setting));
    BATON_LET(agent, Agent::create(setting.agent));
    BATON_LET(pool, Pool::create(agent, setting.plan));
    BATON_LET(metadata, talk.hear<std::string>());
    BATON_LET(peer, agent.connect(metadata));
    BATON_LET(driver, with_driver ? DriverCopies::create(pool.region.bytes()) : DriverCopies());
    Samples samples;
    const auto move = [&](const Layout& layout, const Slots& here, const Slots& there, bool reads) -> Result<Moved> {
        const Time selecting = Clock::now();
        BATON_LET(local, select(layout, pool.region.id(), here));
        BATON_LET(remote, select(layout, peer.regions()[0].id, there));
        const Duration to_select = Clock::now() - selecting;
        Moved moved;
        for (int i = 0; i <= repeats; ++i) {
            const Time start = Clock::now();
            Transfer transfer = reads ? peer.read(local, remote) : peer.write(local, remote);
            BATON_TRY(transfer.wait());
            moved = {Clock::now() - start, {}, transfer.telemetry().path};
            BATON_TRY(samples.add(i == 0 ? "idle" : "baton", moved.time));
        }
        BATON_TRY(samples.add("selected", moved.time + to_select));
        if (!with_driver) return moved;
        for (int i = 0; i <= repeats; ++i) BATON_TRY(samples.add("contiguous", driver.contiguous(layout)));
        BATON_TRY(samples.add("batched", driver.batched(layout, there, here)));
        BATON_TRY(samples.add("each", driver.one_by_one(layout, there, here)));
        return moved;
    };
    std::vector<Row> rows;
    const Reporter report = [&](const Measurement& cell) { rows.push_back(samples.finish(cell)); };
    BATON_TRY(drive_block_rounds(talk, setting.plan, pool.view(), move, report));
    return rows;
}

Result<> compare_with_driver(const Talk& talk) {
    std::println(
        "| Block | Blocks | Op | Baton | After idling | With `select` | Bounced | One by one | Batched | "
        "Contiguous | Ratios |\n|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|---|");
    for (const auto& [sizes, blocks] :
         {std::pair<std::vector<std::uint64_t>, std::uint32_t>{{512, 4 * kib, 8 * kib, 32 * kib, mib}, 40960},
          {{4 * kib, 32 * kib}, 1024}}) {
        const Workload workload{.pool_bytes = 1024 * mib, .max_bytes = 512 * mib, .max_blocks = blocks};
        BATON_LET(mapped, measure(talk, setting("device", sizes, workload), true));
        BATON_LET(bounced, measure(talk, setting("device-unexposed", sizes, workload)));
        for (std::size_t i = 0; i < mapped.size(); ++i) {
            auto& [title, path, rate] = mapped[i];
            if (path != "cuda-ipc") return fail(Errc::unavailable, "the blocks went by {}, not cuda-ipc", path);
            std::println(
                "| {} | {:.0f} | {:.0f} | {:.0f} | {:.0f} | {:.2f} | {:.1f} | {:.0f} | {:.0f}x, {:.1f}x, {:.0f}% |",
                title, rate["baton"], rate["idle"], rate["selected"], bounced[i].rates["baton"], rate["each"],
                rate["batched"], rate["contiguous"], rate["baton"] / rate["each"], rate["baton"] / rate["batched"],
                100 * rate["baton"] / rate["contiguous"]);
        }
    }
    return {};
}

Result<> compare_with_host(const Talk& talk) {
    std::println("\n| Path | Block | Blocks | Op | Device | Host | Ratio |\n|---|--:|--:|---|--:|--:|--:|");
    for (const AgentOptions& agent :
         {AgentOptions{.transports = {"tcp"}}, AgentOptions{.transports = {"tcp"}, .encryption = Encryption::always},
          AgentOptions{.transports = {"shm"}}}) {
        BATON_LET(device, measure(talk, setting("device", {4 * kib, 32 * kib}, {}, agent)));
        BATON_LET(host, measure(talk, setting("caller", {4 * kib, 32 * kib}, {}, agent)));
        for (std::size_t i = 0; i < device.size(); ++i) {
            const double ours = device[i].rates["baton"];
            const double theirs = host[i].rates["baton"];
            std::println("| {} | {} | {:.2f} | {:.2f} | {:.0f}% |", device[i].path, device[i].title, ours, theirs,
                         100 * ours / theirs);
        }
    }
    return {};
}

Result<> drive(const Talk& talk) {
    BATON_LET(devices, transfer::describe_devices());
    std::println("Rates in GB/s, with {}\n", devices);
    BATON_TRY(compare_with_driver(talk));
    return compare_with_host(talk);
}

}  // namespace
}  // namespace baton::perf

int main() {
    using namespace baton;
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0, "there is a pair of sockets");
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const bool is_child = fork() == 0;
    close(ends[is_child ? 0 : 1]);
    const Result<> result = (is_child ? perf::follow : perf::drive)({Fd(ends[is_child ? 1 : 0])});
    if (!is_child) wait(nullptr);
    if (!result) std::println(stderr, "error: {}", result.error().message);
    return result ? 0 : 1;
}
