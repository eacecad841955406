#include "cli/serving_flags.hpp"

#include "base/environment.hpp"
#include "cli/choice.hpp"
#include "cli/translations.hpp"
#include "model/weights.hpp"

namespace baton::cli {
namespace {

constexpr std::uint32_t most_tokens = 1 << 28;
constexpr std::uint32_t most_chunk_tokens = 8192;
constexpr std::uint32_t most_buffer_tokens = 1 << 20;

void in_file(Keys* keys, const Key& key, CLI::Option* option) {
    if (!key.name.empty()) option->description(option->get_description() + ". In a file: " + key.name);
    if (keys != nullptr) (*keys)[option->get_name()] = key;
}

CLI::Option* add_endpoints(CLI::App& group, const std::string& flag, std::vector<http::Url>& urls,
                           const std::string& help,
                           Result<http::Url> (*parse)(std::string_view) = cluster::parse_endpoint) {
    const auto take = [&urls, flag, parse](const std::vector<std::string>& texts) {
        urls.clear();
        for (const std::string& text : texts) {
            const auto url = parse(text);
            if (!url) throw CLI::ValidationError(flag, url.error().message);
            urls.push_back(*url);
        }
    };
    return group.add_option_function<std::vector<std::string>>(flag, take, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("HOST:PORT,...");
}

}  // namespace

void add_model_argument(CLI::App& command, std::string& model, Keys* keys) {
    in_file(keys, {.alike = true},
            command.add_option("MODEL", model,
                               "A GGUF file, a folder or a Hugging Face name (owner/repo or owner/repo:quant). "
                               "Default: a small instruction-tuned model"));
}

void add_config_flag(CLI::App& command, std::string& file) {
    command.add_option("-c,--config", file, "A YAML file of settings, in TensorRT-LLM's format. Flags override it")
        ->type_name("FILE");
}

void add_device_list(CLI::App& group, const std::string& flag, std::vector<std::string>& names,
                     const std::string& help) {
    group.add_option(flag, names, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("NAME,...")
        ->default_str("");
}

CLI::App* add_front_flags(CLI::App& command, cluster::FrontSettings& settings, Keys* keys) {
    CLI::App* group = command.add_option_group("Listening");
    in_file(keys, {"hostname", translate::host},
            group->add_option("--host", settings.host, "The address to listen on"));
    group->add_option("--port", settings.port, "The port to listen on; 0 takes any free one");
    settings.api_key = environment::api_key().value_or("");
    group->add_option("--api-key", settings.api_key, "The key that clients must send. Default: BATON_API_KEY")
        ->default_str("");
    in_file(keys, {.translate = translate::truth},
            group->add_flag("--no-api-key", settings.no_api_key, "Allow the API off loopback without a key"));
    settings.cluster_key_file = environment::config_folder() / "cluster.key";
    group->add_option("--cluster-key-file", settings.cluster_key_file,
                      "The secret that routers and workers share; made if it does not exist");
    group->add_option("--image-hosts", settings.image_hosts,
                      "HOST or HOST:PORT, with commas between, from which clients may have images fetched");
    add_choice<std::string>(*group, "--log-level", settings.log_level,
                            {{"error", "error"}, {"warn", "warn"}, {"info", "info"}, {"debug", "debug"}},
                            "What is logged; info has a line for each request. Default: BATON_LOG, or info");
    group
        ->add_option("--drain-timeout", settings.drain_timeout_seconds,
                     "Seconds that requests get to finish after SIGTERM; SIGINT gives none")
        ->check(CLI::Range(0.0, 1e6));
    return group;
}

CLI::App* add_routing_flags(CLI::App& command, router::Settings& settings, Keys* keys) {
    using scheduling::LocalPrefill;
    using scheduling::Routing;
    CLI::App* group = command.add_option_group("Routing");
    const auto ways = []<class T>(const T&) {
        return std::vector<std::pair<std::string, T>>{
            {"prefix", Routing::prefix}, {"load", Routing::load}, {"round-robin", Routing::round_robin}};
    };
    in_file(keys, {"router.type", translate::routing},
            add_choice(
                *group, "--routing", settings.routing, ways(settings.routing),
                "How workers are chosen: by cached prefix and predicted finish time, by fewest requests, or in turn"));
    in_file(keys, {"context_servers.router.type", translate::routing},
            add_choice(*group, "--prefill-routing", settings.overrides.prefill_routing,
                       ways(settings.overrides.prefill_routing), "As --routing, for the prefill workers alone"));
    add_choice(*group, "--local-prefill", settings.local_prefill,
               {{"auto", LocalPrefill::automatic}, {"never", LocalPrefill::never}, {"always", LocalPrefill::always}},
               "When a decode worker reads a prompt itself; auto is whenever that is predicted to be sooner");
    in_file(
        keys, {"conditional_disagg_config.max_local_prefill_length"},
        group
            ->add_option("--local-prefill-tokens", settings.overrides.local_tokens,
                         "With auto, the most uncached tokens that a decode worker reads itself, whatever is predicted")
            ->check(CLI::Range(0U, most_tokens)));
    group
        ->add_option("--worker-wait", settings.worker_wait_seconds,
                     "Seconds that requests wait for a decode worker after the last was lost")
        ->check(CLI::Range(0.0, 1e6));
    return group;
}

CLI::App* add_etcd_flags(CLI::App& command, cluster::EtcdSettings& settings, Keys* keys) {
    CLI::App* group = command.add_option_group("Finding each other");
    in_file(keys, {"disagg_cluster.cluster_uri", translate::etcd_uri},
            add_endpoints(*group, "--etcd", settings.endpoints,
                          "Members of an etcd, in which workers register and routers find them",
                          cluster::parse_etcd_endpoint));
    in_file(keys, {"disagg_cluster.cluster_name"},
            group->add_option("--cluster-name", settings.cluster_name, "Keeps clusters apart that share an etcd"));
    in_file(keys, {"disagg_cluster.inactive_timeout_sec"},
            group->add_option("--etcd-lease", settings.lease_seconds, "Seconds that etcd remembers a silent worker")
                ->check(CLI::Range(2, 3600)));
    return group;
}

CLI::App* add_discovery_flags(CLI::App& command, cluster::DiscoverySettings& settings, Keys* keys) {
    CLI::App* group = add_etcd_flags(command, settings.etcd, keys);
    add_endpoints(*group, "--workers", settings.listed, "Workers to dial");
    add_endpoints(*group, "--workers-dns", settings.dns_names, "Names at each of whose addresses there is a worker");
    group->add_option("--dns-interval", settings.dns_interval_seconds, "Seconds between lookups of --workers-dns")
        ->check(CLI::Range(0.1, 3600.0));
    return group;
}

CLI::App* add_device_flags(CLI::App& command, model::DeviceOptions& options) {
    using model::SplitMode;
    CLI::App* group = command.add_option_group("Devices");
    add_device_list(*group, "--device", options.names,
                    "Devices as `baton doctor` names them, or cpu. Default: the accelerators, if there are any");
    group->add_option("--gpu-layers", options.layers, "The most layers that a worker keeps on devices. Default: all")
        ->check(CLI::Range(0, 1 << 20));
    add_choice(*group, "--split-mode", options.split_mode,
               {{"layer", SplitMode::layer}, {"row", SplitMode::row}, {"none", SplitMode::none}},
               "How a worker divides its model among several devices; with none it uses one");
    group
        ->add_option("--tensor-split", options.shares,
                     "Each device's share of a worker's model, such as 3,1. Default: by their free memory")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::Range(0.0, 1e9))
        ->default_str("");
    return group;
}

CLI::App* add_model_flags(CLI::App& command, worker::ModelSettings& settings, Keys* keys) {
    CLI::App* group = command.add_option_group("Each worker");
    group
        ->add_option("--threads", settings.threads,
                     "Threads for the model. Default: the cores, divided among workers; 1 if all layers are on devices")
        ->check(CLI::Range(1, 512));
    in_file(keys, {"max_seq_len"},
            group
                ->add_option("--ctx-size", settings.context_tokens,
                             "The most tokens in a prompt and its answer. Default: the model's, up to 8192")
                ->check(CLI::Range(2U, most_tokens)));
    in_file(keys, {"kv_cache_config.max_tokens"},
            group
                ->add_option("--kv-tokens", settings.kv_tokens,
                             "The KV cache that requests share. Default: twice --ctx-size")
                ->check(CLI::Range(2U, most_tokens)));
    in_file(keys, {.name = "max_batch_size", .most = model::max_sequences},
            group->add_option("--parallel", settings.parallel, "The most requests at work at once; others wait")
                ->check(CLI::Range(1U, model::max_sequences)));
    group->add_option("--max-requests", settings.max_requests, "The most requests at work or waiting; more get a 429")
        ->check(CLI::Range(1, 1 << 20));
    in_file(keys, {.name = "kv_cache_config.dtype", .translate = translate::cache_type, .alike = true},
            add_choice<std::string>(*group, "--kv-type", settings.kv_type,
                                    {{"f16", "f16"}, {"q8_0", "q8_0"}, {"q4_0", "q4_0"}}, "How the KV cache is kept"));
    in_file(keys, {.translate = translate::on_or_off, .alike = true},
            add_choice(*group, "--flash-attn", settings.flash_attention, {{"on", true}, {"off", false}},
                       "Flash attention, which q8_0 and q4_0 caches need"));
    in_file(keys, {"kv_cache_config.enable_block_reuse", translate::opposite},
            group->add_flag("--no-prefix-cache", settings.no_prefix_cache, "Keep nothing of finished requests"));
    in_file(
        keys, {"kv_cache_config.host_cache_size", translate::bytes_to_mib},
        group->add_option("--prefix-cache-mib", settings.prefix_cache_mib,
                          "Host memory for cached prefixes. Default: a sixteenth of what is available, up to 8192"));
    group
        ->add_option("--gap-budget", settings.gap_budget_ms,
                     "Milliseconds between a stream's tokens that other work may not push it past; 0 for no limit")
        ->check(CLI::Range(0.0, 1e6));
    in_file(keys, {.name = "max_num_tokens", .most = most_chunk_tokens},
            group
                ->add_option("--chunk-tokens", settings.chunk_tokens,
                             "The most prompt tokens in a step. Default: 64, or 512 with an accelerator")
                ->check(CLI::Range(1U, most_chunk_tokens)));
    in_file(keys, {"cache_transceiver_config.kv_transfer_timeout_ms", translate::milliseconds_to_seconds},
            group
                ->add_option("--handoff-timeout", settings.hand_off_timeout_seconds,
                             "Seconds that a hand-off may stand still before it is given up")
                ->check(CLI::Range(0.01, 1e6)));
    group
        ->add_option(
            "--stall-timeout", settings.stall_timeout_seconds,
            "Seconds in one step, or ten times its expected time if that is more, after which a worker counts as stuck")
        ->check(CLI::Range(0.1, 1e6));
    in_file(keys, {.name = "cache_transceiver_config.max_tokens_in_buffer", .most = most_buffer_tokens},
            group
                ->add_option("--handoff-buffer-tokens", settings.buffer_tokens,
                             "The tokens that may wait on a prefill worker to be collected. Default: four chunks")
                ->check(CLI::Range(1U, most_buffer_tokens)));
    group->add_option("--mmproj", settings.projector_file, "A vision model's projector, named as MODEL is");
    group
        ->add_option("--image-tokens", settings.image_tokens,
                     "The most tokens for an image, if the model lets that vary. Default: the model's, up to 1024")
        ->check(CLI::Range(1, 1 << 15));
    group->add_option("--served-name", settings.served_name, "The model's name in the API. Default: its file's");
    in_file(keys, {.name = "cache_transceiver_config.backend", .translate = translate::backend, .alike = true},
            add_choice<std::string>(*group, "--backend", settings.backend,
                                    {{"baton", "baton"}, {"ucx", "ucx"}, {"nixl", "nixl"}},
                                    "What moves the KV cache; ucx and nixl do not encrypt it"));
    return group;
}

}  // namespace baton::cli
