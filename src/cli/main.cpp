#include <spdlog/cfg/helpers.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdio>

#include "base/environment.hpp"
#include "base/machine.hpp"
#include "cli/commands.hpp"
#include "cli/numbers.hpp"

int main(int argc, char** argv) {
    using namespace baton::cli;
    std::signal(SIGPIPE, SIG_IGN);
    baton::machine::allow_many_connections();
    spdlog::set_default_logger(spdlog::stderr_color_mt("baton"));
    spdlog::cfg::helpers::load_levels(baton::environment::log_level());

    CLI::App app("Serves a language model with prefill and decode on different workers.", "baton");
    app.footer(
        "Each command has a --help of its own.\n\n"
        "Examples:\n"
        "  baton serve\n"
        "  baton bench --num-prompts 100 --request-rate 2\n"
        "  baton doctor");
    app.get_formatter()->enable_footer_formatting(false);
    app.set_version_flag("--version", BATON_VERSION);
    app.require_subcommand(1);
    app.option_defaults()->always_capture_default();

    Action action;

    add_serve_command(app, action);
    add_worker_command(app, action);
    add_router_command(app, action);
    add_pull_command(app, action);

    add_perf_command(app, action);
    add_doctor_command(app, action);

    add_bench_command(app, action);
    add_eval_command(app, action);

    require_plain_numbers(app);
    CLI11_PARSE(app, argc, argv);
    const baton::Result<int> status = action();
    if (!status) std::fprintf(stderr, "error: %s\n", status.error().message.c_str());
    return status.value_or(1);
}
