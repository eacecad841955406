// The commands that are one process each: worker, router and pull.

#include <cstdio>
#include <memory>

#include "cli/choice.hpp"
#include "cli/commands.hpp"
#include "cli/configured_worker.hpp"
#include "cli/flag_values.hpp"
#include "cli/model_file.hpp"
#include "cli/serving_flags.hpp"

namespace baton::cli {

void add_worker_command(CLI::App& app, Action& action) {
    using cluster::Role;
    CLI::App* command = app.add_subcommand("worker", "Run one worker. Without --join it is a complete server");
    command->footer(
        "Examples:\n"
        "  baton worker model.gguf --port 8000\n"
        "  mpirun -n 2 baton worker -c cluster.yaml\n"
        "  baton worker model.gguf --role prefill --host 0.0.0.0 --join http://router:8000");
    const auto model = std::make_shared<std::string>();
    const auto settings = std::make_shared<worker::Settings>();
    const auto config = std::make_shared<std::string>();
    add_model_argument(*command, *model);
    add_config_flag(*command, *config);
    add_choice(*command, "--role", settings->role,
               {{"prefill", Role::prefill}, {"decode", Role::decode}, {"both", Role::both}},
               "Whether it reads prompts for others, writes answers, or does both for itself");
    command->add_option("--join", settings->join, "The routers to work for")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("URL,...")
        ->default_str("");
    command->add_option("--advertise", settings->advertise,
                        "HOST or HOST:PORT at which other workers reach this one. Default: where it listens");
    command->add_option("--transfer-port", settings->transfer_port,
                        "The port from which a prefill worker's KV cache is read; 0 takes any free one");
    command->add_flag("--plaintext", settings->plaintext,
                      "Send the KV cache between machines unencrypted, if the other worker has this flag too");
    CLI::App* front = add_front_flags(*command, settings->front);
    front->get_option("--port")->default_str("8000, or 0 with --join");
    add_device_flags(*command, settings->model.devices);
    add_model_flags(*command, settings->model);

    command->callback([=, &action] {
        if (front->count("--port") == 0 && settings->join.empty()) settings->front.port = router::Settings().front.port;
        action = [=]() -> Result<int> {
            if (!config->empty()) return become_worker(*config, given_flags({command})).transform([] { return 0; });
            BATON_LET(file, find_model_file(*model));
            if (!file) return 1;
            settings->model_file = *file;
            BATON_LET(projector, find_projector_file(settings->model.projector_file));
            if (!projector) return 1;
            settings->model.projector_file = *projector;
            return worker::run(*settings).transform([] { return 0; });
        };
    });
}

void add_router_command(CLI::App& app, Action& action) {
    CLI::App* command = app.add_subcommand("router", "Run one router, which workers then join");
    command->footer(
        "Examples:\n"
        "  baton router -c cluster.yaml\n"
        "  BATON_API_KEY=secret baton router --host 0.0.0.0 --port 8000");
    const auto settings = std::make_shared<router::Settings>();
    const auto config = std::make_shared<std::string>();
    add_config_flag(*command, *config);
    add_front_flags(*command, settings->front);
    add_routing_flags(*command, *settings);
    command->callback([=, &action] {
        action = [=]() -> Result<int> {
            BATON_LET(setup, read_setup(*config));
            show_notes(setup);
            fill_router_flags(*command, setup);
            return router::run(*settings).transform([] { return 0; });
        };
    });
}

void add_pull_command(CLI::App& app, Action& action) {
    CLI::App* command = app.add_subcommand("pull", "Make a model local, and print the path of its GGUF file");
    command->footer(
        "Examples:\n"
        "  baton pull HuggingFaceTB/SmolLM2-135M-Instruct\n"
        "  baton pull Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q4_K_M");
    const auto model = std::make_shared<std::string>();
    add_model_argument(*command, *model);
    command->callback([=, &action] {
        action = [=]() -> Result<int> {
            BATON_LET(file, find_model_file(*model));
            if (file) std::puts(file->c_str());
            return file ? 0 : 1;
        };
    });
}

}  // namespace baton::cli
