// Prints the seconds that it takes to describe shuffled spans of 64 bytes and read them from an agent in this process.
//
//     many_spans list|table COUNT

#include <algorithm>
#include <baton/agent.hpp>
#include <numeric>
#include <print>
#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace {

using namespace baton;

constexpr std::uint64_t length = 64;

Result<SpanList> as_list(RegionId region, const std::vector<std::uint32_t>& order) {
    std::vector<Span> spans;
    spans.reserve(order.size());
    for (const std::uint32_t index : order) spans.push_back({region, index * length, length});
    return SpanList(std::move(spans));
}

Result<SpanList> as_table(RegionId region, const std::vector<std::uint32_t>& order) {
    BATON_LET(table, BlockTable::from_runs({{region, 0, length, order.size(), length}}));
    return table.select(order);
}

Result<double> run(std::span<char*> arguments) {
    if (arguments.size() != 3) return fail(Errc::invalid_argument, "give list or table, and COUNT");
    const auto describe = std::string_view(arguments[1]) == "list" ? as_list : as_table;
    std::vector<std::uint32_t> order(std::stoul(arguments[2]));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::mt19937());

    std::vector<std::byte> source(order.size() * length, std::byte{1});
    std::vector<std::byte> target(source.size());
    BATON_LET(owner, Agent::create({.name = "owner"}));
    BATON_LET(reader, Agent::create({.name = "reader"}));
    BATON_LET(there, owner.register_memory(source, Access::read));
    BATON_LET(here, reader.register_memory(target, Access::none));
    BATON_LET(peer, reader.connect(owner.metadata()));

    // The first round connects, and touches the engine's memory.
    double taken = 0;
    for (int round = 0; round < 2; ++round) {
        const Time start = Clock::now();
        BATON_LET(local, describe(here.id(), order));
        BATON_LET(remote, describe(there.id(), order));
        BATON_TRY(peer.read(local, remote).wait());
        taken = seconds(Clock::now() - start);
    }
    if (target != source) return fail(Errc::internal, "the bytes that arrived are wrong");
    return taken;
}

}  // namespace

int main(int argc, char** argv) {
    const auto result = run({argv, argv + argc});
    if (!result) std::println(stderr, "error: {}", result.error().message);
    if (result) std::println("{}", *result);
    return result ? 0 : 1;
}
