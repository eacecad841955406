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
    CLI::App* command = app.add_subcommand("worker", "Run one worker. By itself it is a complete server");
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
    command->add_flag("--behind-router", settings->behind_router,
                      "Serve only the routers that dial this worker, and not the API, as --join and --etcd imply");
    command->add_option(
        "--advertise", settings->advertise,
        "HOST or HOST:PORT at which routers and other workers reach this one. Default: where it listens");
    command->add_option("--transfer-port", settings->transfer_port,
                        "The port from which a prefill worker's KV cache is read; 0 takes any free one");
    command->add_flag("--plaintext", settings->plaintext,
                      "Send the KV cache between machines unencrypted, if the other worker has this flag too");
    CLI::App* front = add_front_flags(*command, settings->front);
    front->get_option("--port")->default_str("8000, or 0 with --join or --etcd");
    add_etcd_flags(*command, settings->etcd);
    add_device_flags(*command, settings->model.devices);
    add_model_flags(*command, settings->model);

    command->callback([=, &action] {
        const bool gives_its_port = !settings->join.empty() || !settings->etcd.endpoints.empty();
        if (front->count("--port") == 0 && !gives_its_port) settings->front.port = router::Settings().front.port;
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
    CLI::App* command = app.add_subcommand("router", "Run one router, which finds workers or is joined by them");
    command->footer(
        "Examples:\n"
        "  BATON_API_KEY=secret baton router --host 0.0.0.0 --port 8000\n"
        "  baton router -c cluster.yaml\n"
        "  baton router --workers 10.0.0.2:8000,10.0.0.3:8000\n"
        "  baton router --etcd 10.0.0.9:2379");
    const auto settings = std::make_shared<router::Settings>();
    const auto config = std::make_shared<std::string>();
    add_config_flag(*command, *config);
    add_front_flags(*command, settings->front);
    add_routing_flags(*command, *settings);
    add_discovery_flags(*command, settings->discovery);
    command->callback([=, &action] {
        action = [=]() -> Result<int> {
            BATON_LET(setup, read_setup(*config));
            show_notes(setup);
            const bool lists_its_own = command->count("--workers") > 0;
            fill_router_flags(*command, setup);
            for (const Servers& servers : setup.servers) {
                if (!lists_its_own) settings->discovery.listed.append_range(servers.urls);
            }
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
