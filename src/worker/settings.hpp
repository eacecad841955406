#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cluster/discovery/settings.hpp"
#include "cluster/front.hpp"
#include "model/devices.hpp"

namespace baton::worker {

/// How a worker runs its model. What is left out is chosen to suit the model and the machine.
struct ModelSettings {
    model::DeviceOptions devices;
    std::optional<std::uint32_t> threads;
    std::optional<std::uint32_t> context_tokens;
    std::optional<std::uint32_t> kv_tokens;
    std::optional<std::uint32_t> chunk_tokens;
    std::optional<std::uint32_t> prefix_cache_mib;
    std::optional<std::uint32_t> buffer_tokens;
    std::uint32_t parallel = 32;
    std::uint32_t max_requests = scheduling::default_max_requests;
    bool no_prefix_cache = false;
    std::string kv_type = "f16";
    bool flash_attention = true;
    double gap_budget_ms = 100;
    double hand_off_timeout_seconds = 60;
    double stall_timeout_seconds = 60;
    std::string served_name;
    std::string backend = "baton";  ///< Or the name of a transport that runs on another library.
    std::filesystem::path projector_file;
    std::optional<std::uint32_t> image_tokens;
};

struct Settings {
    std::filesystem::path model_file;
    ModelSettings model;
    cluster::FrontSettings front;
    cluster::Role role = cluster::Role::both;
    std::vector<std::string> join;
    cluster::EtcdSettings etcd;
    bool behind_router = false;  ///< Routers dial it, having found it in a list or in DNS.
    std::string advertise;
    std::uint16_t transfer_port = 0;
    bool plaintext = false;
};

/// Logs what the back end leaves unprotected, if anything.
void warn_of_backend(const ModelSettings& settings);

/// Loads the model and serves until a signal, or until a router refuses this worker.
Result<> run(const Settings& settings);

}  // namespace baton::worker
