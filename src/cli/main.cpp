#include <csignal>
#include <cstdio>

#include "cli/commands.hpp"

int main(int argc, char** argv) {
    using namespace baton::cli;
    std::signal(SIGPIPE, SIG_IGN);

    CLI::App app("Serves a language model with prefill and decode on different workers.", "baton");
    app.set_version_flag("--version", BATON_VERSION);
    app.require_subcommand(1);
    app.option_defaults()->always_capture_default();

    Action action;

    // Serving.

    add_perf_command(app, action);

    add_bench_command(app, action);

    CLI11_PARSE(app, argc, argv);
    const baton::Result<int> status = action();
    if (!status) std::fprintf(stderr, "error: %s\n", status.error().message.c_str());
    return status.value_or(1);
}
