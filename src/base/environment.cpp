#include "base/environment.hpp"

#include <pwd.h>
#include <unistd.h>

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cstdlib>

namespace baton::environment {
namespace {

std::optional<std::string> variable(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
}

std::optional<std::uint32_t> number(const char* name) {
    const std::string text = variable(name).value_or("");
    std::uint32_t value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
    return value;
}

std::filesystem::path home() {
    if (auto folder = variable("HOME")) return *folder;
    const passwd* user = getpwuid(getuid());
    return user != nullptr ? user->pw_dir : ".";
}

std::filesystem::path xdg_folder(const char* name, const char* under_home) {
    const auto chosen = variable(name);
    return (chosen ? std::filesystem::path(*chosen) : home() / under_home) / "baton";
}

}  // namespace

std::vector<std::string> transports() {
    std::vector<std::string> names;
    const std::string list = boost::to_lower_copy(variable("BATON_TRANSPORTS").value_or(""));
    boost::split(names, list, boost::is_any_of(", "));
    std::erase(names, "");
    return names;
}

std::optional<std::string> ucx_library() { return variable("BATON_UCX_LIBRARY"); }
std::optional<std::string> nixl_library() { return variable("BATON_NIXL_LIBRARY"); }
bool sets_for_ucx(const std::string& setting) { return variable(("UCX_" + setting).c_str()).has_value(); }

std::optional<std::string> api_key() { return variable("BATON_API_KEY"); }

void set_api_key(const std::string& key) { setenv("BATON_API_KEY", key.c_str(), 1); }

std::optional<std::string> openai_api_key() { return variable("OPENAI_API_KEY"); }

std::optional<Rank> rank() {
    // Open MPI, then MPICH and its kin. Slurm is last, since mpirun may run inside one of its jobs; and a batch script
    // has a SLURM_PROCID too, but is not a step.
    for (const auto& [index_name, size_name] : {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                {"PMI_RANK", "PMI_SIZE"},
                                                {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
        const auto index = number(index_name);
        const auto size = number(size_name);
        if (index && size && *index < *size) return Rank{*index, *size};
    }
    return std::nullopt;
}

std::string log_level() { return variable("BATON_LOG").value_or("info"); }

void limit_math_threads(unsigned threads) {
    for (const char* name : {"MKL_NUM_THREADS", "OMP_NUM_THREADS"}) setenv(name, std::to_string(threads).c_str(), 1);
}

void set_projector_device(const std::string& name) { setenv("MTMD_BACKEND_DEVICE", name.c_str(), 1); }

std::filesystem::path executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::filesystem::path python() {
    if (auto chosen = variable("BATON_PYTHON")) return *chosen;
    return executable().replace_filename("python3");
}

std::filesystem::path config_folder() { return xdg_folder("XDG_CONFIG_HOME", ".config"); }
std::filesystem::path cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }
std::filesystem::path state_folder() { return xdg_folder("XDG_STATE_HOME", ".local/state"); }

}  // namespace baton::environment
