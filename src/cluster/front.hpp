#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cluster/event_loop.hpp"
#include "cluster/messages.hpp"
#include "http/server.hpp"

/// The HTTP face that routers and workers have in common.
namespace baton::cluster {

struct FrontSettings {
    std::string host = "127.0.0.1";
    std::uint16_t port = 0;
    std::string api_key;
    bool no_api_key = false;
    std::filesystem::path cluster_key_file;
    std::string image_hosts;
    std::string log_level;  ///< Empty to leave it as BATON_LOG has it.
    double drain_timeout_seconds = 30;
};

/// Sets the log level, and listens. Off loopback, one that `serves_api` needs a key, or the flag that waives it.
Result<std::unique_ptr<http::Server>> open_front(EventLoop& loop, const FrontSettings& settings, bool serves_api);

struct ClusterView {
    bool is_ready = false;
    std::vector<const Description*> workers;
    State state = State::serving;  ///< Of this process. It is ready only while it serves.
};

/// Mounts /health, /health/live, /version and /cluster_info.
void mount_status(http::Server& server, const std::function<ClusterView()>& view);

/// Writes "listening on URL" to standard output, where a parent process can read the port.
void announce(const FrontSettings& settings, const http::Server& server);

}  // namespace baton::cluster
