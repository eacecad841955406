#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

/// Everything that Baton takes from the process's environment.
namespace baton::environment {

/// BATON_TRANSPORTS, split at commas and in lower case. Empty if it is not set.
std::vector<std::string> transports();

/// BATON_UCX_LIBRARY and BATON_NIXL_LIBRARY: the files to load for those transports.
std::optional<std::string> ucx_library();
std::optional<std::string> nixl_library();
/// Whether the variable named "UCX_" and then `setting` is set.
bool sets_for_ucx(const std::string& setting);

/// BATON_API_KEY, which keeps the key out of the process list.
std::optional<std::string> api_key();
/// Passes a key on to child processes that way.
void set_api_key(const std::string& key);

/// OPENAI_API_KEY, which the measuring tools send.
std::optional<std::string> openai_api_key();

struct Rank {
    std::uint32_t index = 0;
    std::uint32_t size = 0;
};

/// This process's place among those that mpirun or srun started.
std::optional<Rank> rank();

/// BATON_LOG: "debug" adds llama.cpp's own log.
std::string log_level();

/// Keeps the BLAS and OpenMP libraries under llama.cpp to this many threads. Call it before there are other threads.
void limit_math_threads(unsigned threads);

/// Names the accelerator for llama.cpp's mtmd, which has no parameter for it. Call it before there are other threads.
void set_projector_device(const std::string& name);

/// The path of the running program.
std::filesystem::path executable();

/// The interpreter that has the `baton` package: BATON_PYTHON, or else the one beside the running program.
std::filesystem::path python();

/// Baton's folders under XDG_CONFIG_HOME, XDG_CACHE_HOME and XDG_STATE_HOME. They may not exist yet.
std::filesystem::path config_folder();
std::filesystem::path cache_folder();
std::filesystem::path state_folder();

}  // namespace baton::environment
