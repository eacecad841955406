#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "baton/result.hpp"

namespace baton::cli {

/// What a parsed command line does. It returns the exit status, or an error for main to print.
using Action = std::function<Result<int>()>;

// Each adds its subcommand to `app`, and sets `action` if that is the one chosen.

// Serving.
void add_serve_command(CLI::App& app, Action& action);
void add_worker_command(CLI::App& app, Action& action);
void add_router_command(CLI::App& app, Action& action);
void add_pull_command(CLI::App& app, Action& action);

// The transfer engine's tools.
void add_perf_command(CLI::App& app, Action& action);
void add_doctor_command(CLI::App& app, Action& action);

// Measuring servers.
void add_bench_command(CLI::App& app, Action& action);
void add_eval_command(CLI::App& app, Action& action);

}  // namespace baton::cli
