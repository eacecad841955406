#include <cstdio>
#include <memory>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "measure/transfer/perf.hpp"

namespace baton::cli {
namespace {

constexpr const char* examples = R"(Tests:
  put_lat, notify_lat   One-way time of a put_short or a notification: half of a round trip.
  put_bw, notify_bw     The rate of a stream of them, until the last has arrived.
  kv_blocks             Transfers of blocks that lie at fresh random places in a pool on each side.
What arrives is checked. The figures are those of the median round.

Examples:
  baton perf put_lat --transport shm
  baton perf notify_bw --transport tcp --size 8,1KiB --json
  baton perf kv_blocks --op read,write --size 512,4KiB,32KiB,1MiB --memory baton
  baton perf kv_blocks --op read,write --size 4KiB,32KiB --memory device
  baton perf kv_blocks --transport tcp --encrypt --size 5000 --misalign 3 --poll-ms 50

Across two hosts, each of which must reach the other. The file holds a key, so copy it safely:
  a$ baton perf --listen peer.txt --host 10.0.0.1
  b$ scp a:peer.txt . && baton perf kv_blocks --connect peer.txt --host 10.0.0.2)";

struct PerfSettings {
    perf::Plan plan;
    AgentOptions agent;
    std::string transport;
    std::string listen;
    std::string connect;
    bool encrypt = false;
    bool plain = false;
    bool json = false;
};

Result<> run_perf(PerfSettings settings) {
    perf::Plan& plan = settings.plan;
    AgentOptions& agent = settings.agent;
    if (settings.encrypt) {
        if (!settings.transport.empty() && settings.transport != "tcp")
            return fail(Errc::invalid_argument, "--encrypt needs --transport tcp");
        settings.transport = "tcp";
        agent.encryption = Encryption::always;
    }
    if (settings.plain) agent.encryption = Encryption::never;
    if (!settings.transport.empty()) agent.transports = {settings.transport};
    if (!settings.listen.empty()) return perf::listen(agent, settings.listen);

    if (plan.test.empty())
        return fail(Errc::invalid_argument, "name a test, or give --listen; see `baton perf --help`");
    if (plan.sizes.empty()) plan.sizes = {plan.moves_blocks() ? 32U << 10 : 8U};
    bool first = true;
    const perf::Reporter print = [&](const perf::Measurement& measurement) {
        if (!settings.json && std::exchange(first, false)) std::puts(perf::table_heading(plan).c_str());
        std::puts((settings.json ? perf::to_json(plan, measurement) : perf::table_row(measurement)).c_str());
        std::fflush(stdout);
    };
    if (!settings.connect.empty()) return perf::run_against(agent, settings.connect, plan, print);

    std::vector<std::string> listener{environment::executable(), "perf", "--listen", "-", "--host", agent.host};
    if (!settings.transport.empty()) listener.push_back("--transport=" + settings.transport);
    if (settings.plain) listener.emplace_back("--no-encrypt");
    return perf::run_with_child(agent, std::move(listener), plan, print);
}

CLI::Validator byte_count() {
    // CLI11 would wrap a negative number around.
    const CLI::Validator no_sign([](const std::string& text) { return text.contains('-') ? "it is negative" : ""; },
                                 "");
    return (no_sign & CLI::AsSizeValue(false)).description("BYTES");
}

void add_block_options(CLI::App& command, perf::Plan& plan) {
    command.option_defaults()->group("For kv_blocks");
    const std::vector<const CLI::Option*> options{
        command.add_option("--op", plan.operations, "Which way the blocks go; a list runs each")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::IsMember({"read", "write"})),
        command.add_option("--memory", plan.memory, "Who allocates the pools, or the first CUDA device")
            ->check(CLI::IsMember({"caller", "baton", "device", "device-unexposed"})),
        command.add_flag("--small-pages", plan.small_pages, "Keep the caller's memory out of huge pages"),
        command.add_option("--pool", plan.workload.pool_bytes, "The pool on each side")->transform(byte_count()),
        command.add_option("--max-bytes", plan.workload.max_bytes, "Most bytes in a transfer")->transform(byte_count()),
        command.add_option("--max-blocks", plan.workload.max_blocks, "Most blocks in a transfer")
            ->check(CLI::Range(1, 1 << 24)),
        command.add_option("--misalign", plan.workload.misalign, "Shift every block by this much")
            ->transform(byte_count()),
        command.add_option("--poll-ms", plan.poll_milliseconds, "Sleep between polls, and time by the telemetry")
            ->check(CLI::Range(0, 10'000)),
    };
    command.parse_complete_callback([options, &plan] {
        for (const CLI::Option* option : options) {
            if (*option && !plan.moves_blocks()) throw CLI::ValidationError(option->get_name(), "only for kv_blocks");
        }
    });
}

}  // namespace

void add_perf_command(CLI::App& app, Action& action) {
    const auto settings = std::make_shared<PerfSettings>();
    perf::Plan& plan = settings->plan;
    CLI::App& command = *app.add_subcommand("perf", "Measure the transfer engine's latency, rate and bandwidth");
    command.footer(examples);

    auto* test = command.add_option("test", plan.test, "What to measure")
                     ->check(CLI::IsMember(std::vector<std::string>(perf::test_names.begin(), perf::test_names.end())));
    command.add_option("--transport", settings->transport,
                       "cuda, shm, tcp, ucx or nixl; by default the fastest of the first three that works");
    command.add_option("--size", plan.sizes, "Of a message (8) or a block (32KiB); a list runs each")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->default_str("")
        ->transform(byte_count());
    command.add_option("--rounds", plan.rounds.timed, "Timed rounds")->check(CLI::Range(1, 1'000'000));
    command.add_option("--warm-up", plan.rounds.warm_up, "Rounds before those")->check(CLI::Range(0, 1'000'000));
    command.add_option("--round-ms", plan.rounds.milliseconds, "How long a round of messages lasts")
        ->check(CLI::Range(1, 5000));
    auto* encrypt = command.add_flag("--encrypt", settings->encrypt, "Use TCP with TLS, even on one host");
    command.add_flag("--no-encrypt", settings->plain, "No TLS between hosts; give it on both")->excludes(encrypt);
    command.add_flag("--json", settings->json, "Print one JSON object a line, for each size and operation");

    command.option_defaults()->group("Across two hosts");
    auto* connect =
        command.add_option("--connect", settings->connect, "Test against the listener that wrote this file");
    auto* listen = command.add_option("--listen", settings->listen, "Write metadata to this file, and serve one run");
    connect->type_name("FILE|-");
    listen->type_name("FILE|-")->excludes(test, connect);
    command.add_option("--host", settings->agent.host, "Where this side listens");
    command.add_option("--port", settings->agent.port, "Its port; 0 for any");
    add_block_options(command, plan);

    command.final_callback(
        [settings, &action] { action = [settings] { return run_perf(*settings).transform([] { return 0; }); }; });
}

}  // namespace baton::cli
