#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "cli/setup.hpp"
#include "router/settings.hpp"
#include "worker/settings.hpp"

/// The settings that `serve` shares with `worker` and `router`, each declared once for its flag and its key in a file.
namespace baton::cli {

/// By flag, the keys that are not simply named after their flags. Only the reading of a file collects them.
using Keys = std::map<std::string, Key>;

void add_model_argument(CLI::App& command, std::string& model, Keys* keys = nullptr);
void add_config_flag(CLI::App& command, std::string& file);

/// A flag that takes the names of devices, with commas between them.
void add_device_list(CLI::App& group, const std::string& flag, std::vector<std::string>& names,
                     const std::string& help);

// Each returns the group that it added.
CLI::App* add_front_flags(CLI::App& command, cluster::FrontSettings& settings, Keys* keys = nullptr);
CLI::App* add_routing_flags(CLI::App& command, router::Settings& settings, Keys* keys = nullptr);
CLI::App* add_etcd_flags(CLI::App& command, cluster::EtcdSettings& settings, Keys* keys = nullptr);
/// With those for etcd.
CLI::App* add_discovery_flags(CLI::App& command, cluster::DiscoverySettings& settings, Keys* keys = nullptr);
CLI::App* add_device_flags(CLI::App& command, model::DeviceOptions& options);
CLI::App* add_model_flags(CLI::App& command, worker::ModelSettings& settings, Keys* keys = nullptr);

}  // namespace baton::cli
