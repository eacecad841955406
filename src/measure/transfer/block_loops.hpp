#pragma once

#include "base/error.hpp"
#include "base/random.hpp"
#include "measure/transfer/measurement.hpp"
#include "measure/transfer/pool.hpp"

/// The rounds of kv_blocks, which any library can be put through. `talk` reaches the other side, and has `say(value)`
/// and `hear<T>()`.
namespace baton::perf {

/// One transfer, done.
struct Moved {
    Duration time;
    std::string_view transport;
    std::string_view path;
};

/// What the following side is told to do with its pool. It answers, except to `stop`.
struct PoolOrder {
    enum Kind : std::uint8_t { fill, check, stop } kind = stop;
    std::uint64_t salt = 0;
    std::uint64_t block_bytes = 0;
    std::uint64_t seed = 0;
};

inline Result<> carry_out(const PoolOrder& order, const Plan& plan, PoolView pool) {
    if (order.kind == PoolOrder::fill) {
        fill_pool(pool.bytes, order.salt);
        return pool.device != nullptr ? pool.device->upload() : Result<>();
    }
    if (pool.device != nullptr) BATON_TRY(pool.device->download());
    BATON_LET(layout, plan.workload.layout(order.block_bytes));
    return check_blocks(pool.bytes, layout, Placement(layout, order.seed), order.salt);
}

/// `move(layout, here, there, reads)` moves the blocks in these slots of the two pools, and returns a Result<Moved>.
Result<> drive_block_rounds(auto& talk, const Plan& plan, PoolView pool, auto move, const Reporter& report) {
    const auto order_on = [&](bool this_side, const PoolOrder& order) -> Result<> {
        if (this_side) return carry_out(order, plan, pool);
        BATON_TRY(talk.say(order));
        BATON_TRY(talk.template hear<bool>());
        return {};
    };
    for (const std::string& operation : plan.operations) {
        const bool reads = operation == "read";
        const std::uint64_t salt = random_u64();
        BATON_TRY(order_on(!reads, {PoolOrder::fill, salt}));
        for (const std::uint64_t size : plan.sizes) {
            BATON_LET(layout, plan.workload.layout(size));
            Moved last;
            const auto round = [&](Timings& times) -> Result<> {
                const std::uint64_t seed = random_u64();
                const Placement slots(layout, seed);
                BATON_LET(moved, move(layout, reads ? slots.to : slots.from, reads ? slots.from : slots.to, reads));
                times.sample(moved.time, 1);
                times.end_round(moved.time, 1);
                last = moved;
                return order_on(reads, {PoolOrder::check, salt, size, seed});
            };
            BATON_LET(timings, run_rounds(plan.rounds, round));
            report({std::string(last.transport), std::string(last.path), operation, size, layout.blocks,
                    std::move(timings)});
        }
    }
    return talk.say(PoolOrder{PoolOrder::stop});
}

Result<> follow_block_rounds(auto& talk, const Plan& plan, PoolView pool) {
    while (true) {
        BATON_LET(order, talk.template hear<PoolOrder>());
        if (order.kind == PoolOrder::stop) return {};
        BATON_TRY(carry_out(order, plan, pool));
        BATON_TRY(talk.say(true));
    }
}

}  // namespace baton::perf
