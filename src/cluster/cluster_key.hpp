#pragma once

#include <filesystem>
#include <string>

#include "baton/result.hpp"

namespace baton::cluster {

/// The secret that routers and workers prove to each other.
struct ClusterKey {
    std::string secret;
    std::filesystem::path file;
};

/// Reads the key, after making it if the file does not exist. Processes that start together get the same one.
Result<ClusterKey> load_cluster_key(const std::filesystem::path& file);

}  // namespace baton::cluster
