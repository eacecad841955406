// kv_blocks.

#include <thread>

#include "measure/transfer/block_loops.hpp"
#include "measure/transfer/tests.hpp"

namespace baton::perf {
namespace {

Result<BlockTable> make_table(const Layout& layout, RegionId region) {
    return BlockTable::from_runs({{region, layout.first_offset, layout.block_bytes, layout.slots, layout.block_bytes}});
}

/// Timed until the caller sees the end or, if the caller sleeps, until the end itself.
Result<Moved> poll_to_end(Transfer transfer, Time start, std::chrono::milliseconds nap) {
    std::optional<Result<>> outcome;
    while (!outcome) {
        std::this_thread::sleep_for(nap);
        outcome = transfer.poll();
    }
    const Time seen = Clock::now();
    BATON_TRY(*outcome);
    const Telemetry telemetry = transfer.telemetry();
    return Moved{(nap.count() > 0 ? telemetry.ended : seen) - start, telemetry.transport, telemetry.path};
}

}  // namespace

Result<> drive_blocks(Conversation& conversation, const Plan& plan, const Reporter& report) {
    BATON_LET(pool, Pool::create(conversation.agent(), plan));
    BATON_LET(peer_pool, conversation.hear<RegionId>());
    Peer& peer = conversation.peer();
    const auto move = [&](const Layout& layout, const Slots& here, const Slots& there, bool reads) -> Result<Moved> {
        BATON_LET(local_table, make_table(layout, pool.region.id()));
        BATON_LET(remote_table, make_table(layout, peer_pool));
        const Time start = Clock::now();
        BATON_LET(local, local_table.select(here));
        BATON_LET(remote, remote_table.select(there));
        return poll_to_end(reads ? peer.read(local, remote) : peer.write(local, remote), start,
                           std::chrono::milliseconds(plan.poll_milliseconds));
    };
    return drive_block_rounds(conversation, plan, pool.view(), move, report);
}

Result<> follow_blocks(Conversation& conversation, const Plan& plan) {
    BATON_LET(pool, Pool::create(conversation.agent(), plan));
    BATON_TRY(conversation.say(pool.region.id()));
    return follow_block_rounds(conversation, plan, pool.view());
}

}  // namespace baton::perf
