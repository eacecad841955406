#include <memory>

#include "base/environment.hpp"
#include "cli/commands.hpp"
#include "cli/flag_values.hpp"
#include "cli/layout.hpp"
#include "cli/model_file.hpp"
#include "cli/serving_flags.hpp"
#include "cli/supervisor.hpp"

namespace baton::cli {
namespace {

struct Serve {
    std::string model;
    std::string config;
    std::vector<std::string> prefill_devices;
    std::vector<std::string> decode_devices;
    router::Settings router;
    worker::ModelSettings worker;
    CLI::App* command = nullptr;
    std::vector<CLI::App*> router_groups;
    std::vector<CLI::App*> worker_groups;
};

Result<std::vector<Launch>> plan(const Serve& serve, Setup& setup) {
    const Flags own = given_flags({serve.command});
    std::array<Flags, 3> typed;
    for (std::size_t i = 0; i < typed.size(); ++i) {
        Servers& servers = setup.servers.at(i);
        const std::string flag = std::format("--{}", servers.role);
        if (own.contains(flag)) servers.count = serve.command->get_option(flag)->as<std::uint32_t>();
        typed.at(i) = given_flags(serve.worker_groups);
        typed.at(i)["--log-level"] = serve.router.front.log_level;
        typed.at(i)["--cluster-key-file"] = serve.router.front.cluster_key_file;
        if (own.contains(flag + "-device")) typed.at(i)["--device"] = own.at(flag + "-device");
    }
    if (std::ranges::none_of(setup.servers, [](auto& some) { return some.role != "prefill" && some.count > 0; })) {
        return fail(Errc::invalid_argument, "no worker would write answers; give --decode 1 or --both 1{}",
                    serve.config.empty() ? "" : ", or raise generation_servers.num_instances");
    }
    return lay_out_here(setup, typed);
}

Result<int> run(const Serve& serve) {
    BATON_LET(setup, read_setup(serve.config));
    for (const char* flag : {"--etcd", "--workers", "--workers-dns"}) {
        if (!setup.router.contains(flag)) continue;
        return fail(Errc::invalid_argument,
                    "{} says where to find workers ({}), and baton serve starts its own; use baton router and baton "
                    "worker",
                    serve.config, flag);
    }
    show_notes(setup);
    fill_router_flags(*serve.command, setup);
    const cluster::FrontSettings& front = serve.router.front;
    environment::set_api_key(front.api_key);
    // A back end holds for all workers, so it is among the top level's flags.
    if (const auto backend = setup.workers.find("--backend"); backend != setup.workers.end()) {
        fill_flags(*serve.command, {*backend});
    }
    worker::warn_of_backend(serve.worker);
    BATON_LET(workers, plan(serve, setup));
    BATON_LET(log_folder, make_log_folder());
    Supervisor supervisor(log_folder, front.api_key);

    Flags router = given_flags(serve.router_groups);
    router.erase("--api-key");
    // The router goes first, so that a taken port is reported before a long download.
    BATON_TRY(supervisor.start_router(command_line({"router"}, router)));
    BATON_LET(file, find_model_file(serve.model.empty() ? setup.model : serve.model));
    if (!file) return 1;
    BATON_LET(projector, find_projector_file(serve.worker.projector_file));
    if (!projector) return 1;

    for (Launch& worker : workers) {
        if (!projector->empty()) worker.flags["--mmproj"] = *projector;
        BATON_TRY(supervisor.start_worker(worker.name, command_line({"worker", *file}, worker.flags)));
    }
    return supervisor.run().transform([] { return 0; });
}

}  // namespace

void add_serve_command(CLI::App& app, Action& action) {
    CLI::App* command = app.add_subcommand("serve", "Run a router and workers on this machine");
    command->footer(
        "Examples:\n"
        "  baton serve\n"
        "  baton serve -c cluster.yaml\n"
        "  baton serve model.gguf --prefill 2 --decode 1 --kv-type q8_0\n"
        "  baton serve model.gguf --prefill-device CUDA0 --decode-device cpu\n"
        "  baton serve model.gguf --prefill 0 --decode 0 --both 1");
    const auto serve = std::make_shared<Serve>();
    add_model_argument(*command, serve->model);
    add_config_flag(*command, serve->config);
    const auto add_count = [&](const std::string& flag, const std::string& usual, const std::string& help) {
        command->add_option(flag, help)
            ->type_name("UINT")
            ->default_str(usual)
            ->check(CLI::Range(0U, max_workers_of_a_role));
    };
    add_count("--prefill", "1", "Workers that read prompts");
    add_count("--decode", "1", "Workers that write answers");
    add_count("--both", "0", "Workers that do both for themselves");
    add_device_list(*command, "--prefill-device", serve->prefill_devices, "As --device, for the prefill workers alone");
    add_device_list(*command, "--decode-device", serve->decode_devices, "As --device, for the decode workers alone");
    serve->command = command;
    serve->router_groups = {add_front_flags(*command, serve->router.front), add_routing_flags(*command, serve->router)};
    serve->worker_groups = {add_device_flags(*command, serve->worker.devices),
                            add_model_flags(*command, serve->worker)};
    command->callback([=, &action] { action = [=] { return run(*serve); }; });
}

}  // namespace baton::cli
