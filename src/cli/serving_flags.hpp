#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "router/settings.hpp"
#include "worker/settings.hpp"

/// The settings that `serve` shares with `worker` and `router`, each declared once.
namespace baton::cli {

void add_model_argument(CLI::App& command, std::string& model);

/// A flag that takes the names of devices, with commas between them.
void add_device_list(CLI::App& group, const std::string& flag, std::vector<std::string>& names,
                     const std::string& help);

// Each returns the group that it added.
CLI::App* add_front_flags(CLI::App& command, cluster::FrontSettings& settings);
CLI::App* add_routing_flags(CLI::App& command, router::Settings& settings);
CLI::App* add_device_flags(CLI::App& command, model::DeviceOptions& options);
CLI::App* add_model_flags(CLI::App& command, worker::ModelSettings& settings);

/// Appends the flags of a group that the user gave and `command` does not set, for a child process that has the group.
void forward_flags(const CLI::App& group, std::vector<std::string>& command);

}  // namespace baton::cli
