#include <memory>

#include "base/environment.hpp"
#include "base/machine.hpp"
#include "cli/commands.hpp"
#include "cli/model_file.hpp"
#include "cli/serving_flags.hpp"
#include "cli/supervisor.hpp"
#include "cli/worker_plan.hpp"

namespace baton::cli {
namespace {

struct Serve {
    std::string model;
    std::uint32_t prefill = 1;
    std::uint32_t decode = 1;
    std::uint32_t both = 0;
    std::vector<std::string> prefill_devices;
    std::vector<std::string> decode_devices;
    router::Settings router;
    worker::ModelSettings worker;
    const CLI::App* routing_flags = nullptr;
    const CLI::App* device_flags = nullptr;
    const CLI::App* model_flags = nullptr;
};

std::vector<std::string> router_command(const Serve& serve) {
    const cluster::FrontSettings& front = serve.router.front;
    std::vector<std::string> command{"router", "--host=" + front.host, "--port=" + std::to_string(front.port),
                                     "--cluster-key-file=" + front.cluster_key_file.string()};
    if (front.no_api_key) command.emplace_back("--no-api-key");
    if (!front.image_hosts.empty()) command.push_back("--image-hosts=" + front.image_hosts);
    forward_flags(*serve.routing_flags, command);
    return command;
}

Result<std::vector<PlannedWorker>> plan(const Serve& serve) {
    // What is spare goes to the last, the prefill workers, which can use it best.
    std::vector<Crew> crews{{"decode", serve.decode, serve.decode_devices},
                            {"both", serve.both},
                            {"prefill", serve.prefill, serve.prefill_devices}};
    for (Crew& crew : crews) {
        if (crew.count == 0) continue;
        model::DeviceOptions options = serve.worker.devices;
        if (!crew.devices.empty()) options.names = crew.devices;
        BATON_LET(devices, model::find_devices(options));
        crew.devices = std::move(devices);
    }
    return plan_workers(crews, serve.worker.devices, machine::cores());
}

std::vector<std::string> worker_command(const Serve& serve, const std::string& file, const PlannedWorker& worker) {
    std::vector<std::string> command{"worker", file, "--role=" + worker.role,
                                     "--cluster-key-file=" + serve.router.front.cluster_key_file.string(),
                                     "--device=" + model::device_list(worker.devices)};
    if (!serve.worker.threads) command.push_back(std::format("--threads={}", worker.threads));
    forward_flags(*serve.device_flags, command);
    forward_flags(*serve.model_flags, command);
    return command;
}

Result<int> run(const Serve& serve) {
    if (serve.decode + serve.both == 0) {
        return fail(Errc::invalid_argument, "no worker would write answers; give --decode 1 or --both 1");
    }
    const cluster::FrontSettings& front = serve.router.front;
    environment::set_api_key(front.api_key);
    worker::warn_of_backend(serve.worker);
    BATON_LET(workers, plan(serve));
    BATON_LET(log_folder, make_log_folder());
    Supervisor supervisor(log_folder, front.api_key);
    // The router goes first, so that a taken port is reported before a long download.
    BATON_TRY(supervisor.start_router(router_command(serve)));
    BATON_LET(file, find_model_file(serve.model));
    if (!file) return 1;

    for (const PlannedWorker& worker : workers) {
        BATON_TRY(supervisor.start_worker(worker.name, worker_command(serve, *file, worker)));
    }
    return supervisor.run().transform([] { return 0; });
}

}  // namespace

void add_serve_command(CLI::App& app, Action& action) {
    CLI::App* command = app.add_subcommand("serve", "Run a router and workers on this machine");
    command->footer(
        "Examples:\n"
        "  baton serve\n"
        "  baton serve model.gguf --prefill 2 --decode 1 --kv-type q8_0\n"
        "  baton serve model.gguf --prefill-device CUDA0 --decode-device cpu\n"
        "  baton serve model.gguf --prefill 0 --decode 0 --both 1");
    const auto serve = std::make_shared<Serve>();
    add_model_argument(*command, serve->model);
    const CLI::Range count(0, 256);
    command->add_option("--prefill", serve->prefill, "Workers that read prompts")->check(count);
    command->add_option("--decode", serve->decode, "Workers that write answers")->check(count);
    command->add_option("--both", serve->both, "Workers that do both for themselves")->check(count);
    add_device_list(*command, "--prefill-device", serve->prefill_devices, "As --device, for the prefill workers alone");
    add_device_list(*command, "--decode-device", serve->decode_devices, "As --device, for the decode workers alone");
    add_front_flags(*command, serve->router.front);
    serve->routing_flags = add_routing_flags(*command, serve->router);
    serve->device_flags = add_device_flags(*command, serve->worker.devices);
    serve->model_flags = add_model_flags(*command, serve->worker);
    command->callback([=, &action] { action = [=] { return run(*serve); }; });
}

}  // namespace baton::cli
