// Reads three blocks out of another agent's pool. The two agents would usually be in different processes.

#include <baton/agent.hpp>
#include <cstring>
#include <iostream>

int main() {
    constexpr std::size_t block = 4096;
    constexpr std::size_t blocks = 1000;

    // The owner makes a pool, and passes its metadata to the reader by any private means.
    baton::Agent owner = baton::Agent::create({.name = "prefill"}).value();
    const baton::Region pool = owner.allocate(blocks * block, baton::Access::read).value();
    std::memset(pool.bytes().data() + 42 * block, 'x', block);
    const std::string metadata = owner.metadata();

    // The reader describes that pool once, and then moves blocks by index.
    baton::Agent reader = baton::Agent::create({.name = "decode"}).value();
    std::vector<std::byte> memory(3 * block);
    const baton::Region local = reader.register_memory(memory, baton::Access::none).value();
    baton::Peer peer = reader.connect(metadata).value();
    const baton::BlockRun run{.region = peer.regions()[0].id, .length = block, .count = blocks, .stride = block};
    const baton::BlockTable table = baton::BlockTable::from_runs({run}).value();

    baton::Transfer read = peer.read({local.all()}, table.select({7, 42, 999}).value(), {.notification = "request 1"});
    if (const baton::Result<> result = read.wait(); !result) {
        std::cerr << result.error().message << '\n';
        return 1;
    }
    std::cout << "read " << read.telemetry().bytes << " bytes over " << read.telemetry().path << "; block 42 holds "
              << static_cast<char>(memory[block]) << '\n';

    // The notification tells the owner that it may reuse those blocks.
    const auto print = [](const baton::Notification& note) { std::cout << note.peer << ": " << note.message << '\n'; };
    return owner.receive(print, std::chrono::seconds(10)) == 1 ? 0 : 1;
}
