// kv_blocks.

#include <thread>

#include "base/random.hpp"
#include "measure/transfer/tests.hpp"

namespace baton::perf {
namespace {

struct Pool {
    std::optional<CallerMemory> memory;
    Region region;
};

Result<Pool> make_pool(Agent& agent, const Plan& plan) {
    if (plan.memory == "baton") {
        BATON_LET(region, agent.allocate(plan.workload.pool_bytes, Access::read_write));
        return Pool{std::nullopt, std::move(region)};
    }
    BATON_LET(memory, CallerMemory::allocate(plan.workload.pool_bytes, !plan.small_pages));
    BATON_LET(region, agent.register_memory(memory.bytes(), Access::read_write));
    return Pool{std::move(memory), std::move(region)};
}

/// What the follower is told to do with its pool. It answers Done, except to `stop`.
struct Order {
    enum Kind : std::uint8_t { fill, check, stop } kind = stop;
    std::uint64_t salt = 0;
    std::uint64_t block_bytes = 0;
    std::uint64_t seed = 0;
};

struct Done {};

/// The driving side, for one operation.
class BlockDriver {
public:
    BlockDriver(Conversation& conversation, const Plan& plan, const Region& pool, RegionId peer_pool, bool reads)
        : conversation_(conversation), plan_(plan), pool_(pool), peer_pool_(peer_pool), reads_(reads) {}

    Result<> fill_source() {
        if (reads_) return order({Order::fill, salt_});
        fill_pool(pool_.bytes(), salt_);
        return {};
    }

    Result<Measurement> measure(std::uint64_t block_bytes) {
        BATON_LET(layout, plan_.workload.layout(block_bytes));
        BATON_LET(local, table(layout, pool_.id()));
        BATON_LET(remote, table(layout, peer_pool_));
        Telemetry last;
        BATON_LET(timings, run_rounds(plan_.rounds, [&](Timings& times) -> Result<> {
                      const std::uint64_t seed = random_u64();
                      const Placement placement(layout, seed);
                      BATON_LET(telemetry, transfer(local, remote, placement, times));
                      last = telemetry;
                      if (reads_) return check_blocks(pool_.bytes(), layout, placement, salt_);
                      return order({Order::check, salt_, block_bytes, seed});
                  }));
        return Measurement{
            std::string(last.transport), std::string(last.path), reads_ ? "read" : "write", block_bytes, layout.blocks,
            std::move(timings)};
    }

private:
    static Result<BlockTable> table(const Layout& layout, RegionId region) {
        return BlockTable::from_runs(
            {{region, layout.first_offset, layout.block_bytes, layout.slots, layout.block_bytes}});
    }

    Result<> order(const Order& what) {
        BATON_TRY(conversation_.say(what));
        BATON_TRY(conversation_.hear<Done>());
        return {};
    }

    /// Timed from choosing the blocks until the caller sees the end, or if the caller sleeps, until the end itself.
    Result<Telemetry> transfer(const BlockTable& local, const BlockTable& remote, const Placement& placement,
                               Timings& timings) {
        const std::chrono::milliseconds nap(plan_.poll_milliseconds);
        Peer& peer = conversation_.peer();
        const Time start = Clock::now();
        BATON_LET(here, local.select(reads_ ? placement.to : placement.from));
        BATON_LET(there, remote.select(reads_ ? placement.from : placement.to));
        Transfer moving = reads_ ? peer.read(here, there) : peer.write(here, there);
        std::optional<Result<>> outcome;
        while (!outcome) {
            std::this_thread::sleep_for(nap);
            outcome = moving.poll();
        }
        const Time seen = Clock::now();
        BATON_TRY(*outcome);
        const Telemetry telemetry = moving.telemetry();
        const Duration time = (nap.count() > 0 ? telemetry.ended : seen) - start;
        timings.sample(time, 1);
        timings.end_round(time, 1);
        return telemetry;
    }

    Conversation& conversation_;
    const Plan& plan_;
    const Region& pool_;
    RegionId peer_pool_;
    bool reads_;
    std::uint64_t salt_ = random_u64();
};

}  // namespace

Result<> drive_blocks(Conversation& conversation, const Plan& plan, const Reporter& report) {
    BATON_LET(pool, make_pool(conversation.agent(), plan));
    BATON_LET(peer_pool, conversation.hear<RegionId>());
    for (const std::string& operation : plan.operations) {
        BlockDriver driver(conversation, plan, pool.region, peer_pool, operation == "read");
        BATON_TRY(driver.fill_source());
        for (const std::uint64_t size : plan.sizes) {
            BATON_LET(measurement, driver.measure(size));
            report(measurement);
        }
    }
    return conversation.say(Order{Order::stop});
}

Result<> follow_blocks(Conversation& conversation, const Plan& plan) {
    BATON_LET(pool, make_pool(conversation.agent(), plan));
    BATON_TRY(conversation.say(pool.region.id()));
    while (true) {
        BATON_LET(order, conversation.hear<Order>());
        if (order.kind == Order::fill) {
            fill_pool(pool.region.bytes(), order.salt);
        } else if (order.kind == Order::check) {
            BATON_LET(layout, plan.workload.layout(order.block_bytes));
            BATON_TRY(check_blocks(pool.region.bytes(), layout, Placement(layout, order.seed), order.salt));
        } else {
            return {};
        }
        BATON_TRY(conversation.say(Done{}));
    }
}

}  // namespace baton::perf
