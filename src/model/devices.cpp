#include "model/devices.hpp"

#include <dlfcn.h>
#include <llama.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <mutex>

#include "base/error.hpp"
#include "model/backend.hpp"

namespace baton::model {
namespace {

using Names = std::vector<std::string>;

/// LLVM's OpenMP runtime makes a file in /dev/shm when it starts, only to detect a second copy of itself, and leaves it
/// behind if the process is killed. So it is started now, and the file removed.
void remove_openmp_file() {
    if (void* start = dlsym(RTLD_DEFAULT, "omp_get_max_threads")) reinterpret_cast<int (*)()>(start)();
    shm_unlink(std::format("/__KMP_REGISTERED_LIB_{}_{}", getpid(), getuid()).c_str());
}

bool is_integrated(ggml_backend_dev_t device) { return ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_IGPU; }

/// Those that can hold layers, cards first. BLAS is a device to llama.cpp too, but only assists the processor.
std::vector<ggml_backend_dev_t> accelerators() {
    std::vector<ggml_backend_dev_t> found;
    for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_GPU || is_integrated(device)) {
            found.push_back(device);
        }
    }
    std::ranges::stable_sort(found, {}, is_integrated);
    return found;
}

Names default_devices() {
    const auto all = accelerators();
    Names names;
    for (ggml_backend_dev_t device : all) {
        if (ggml_backend_dev_backend_reg(device) == ggml_backend_dev_backend_reg(all.front()) &&
            is_integrated(device) == is_integrated(all.front())) {
            names.emplace_back(ggml_backend_dev_name(device));
        }
    }
    return names;
}

std::string choices() {
    std::string text(processor_name);
    for (ggml_backend_dev_t device : accelerators()) {
        text += std::format(", {} ({})", ggml_backend_dev_name(device), ggml_backend_dev_description(device));
    }
    return text;
}

bool can_split_rows(const std::string& name) {
    ggml_backend_reg_t backend = ggml_backend_dev_backend_reg(ggml_backend_dev_by_name(name.c_str()));
    return ggml_backend_reg_get_proc_address(backend, "ggml_backend_split_buffer_type") != nullptr;
}

}  // namespace

void start_drivers() {
    static std::once_flag once;
    std::call_once(once, [] {
        start_backend();
        ggml_backend_load_all();
        llama_backend_init();
        remove_openmp_file();
    });
}

Result<Names> find_devices(const DeviceOptions& options) {
    start_drivers();
    if (options.names.empty()) {
        if (!accelerators().empty() || (options.layers.value_or(0) == 0 && options.shares.empty())) {
            return default_devices();
        }
        return fail(
            Errc::not_found,
            "--gpu-layers and --tensor-split need a device, and this build of llama.cpp finds only the processor");
    }
    Names names;
    for (const std::string& name : options.names) {
        if (boost::iequals(name, processor_name) || boost::iequals(name, "none")) {
            if (options.names.size() == 1) break;
            return fail(Errc::invalid_argument,
                        "{} cannot be listed with other devices; --gpu-layers leaves some layers to the processor",
                        name);
        }
        ggml_backend_dev_t device = ggml_backend_dev_by_name(name.c_str());
        if (!std::ranges::contains(accelerators(), device)) {
            return fail(Errc::not_found, "there is no device \"{}\". This build of llama.cpp finds: {}", name,
                        choices());
        }
        if (std::ranges::contains(names, ggml_backend_dev_name(device))) {
            return fail(Errc::invalid_argument, "the device {} is listed twice", name);
        }
        names.emplace_back(ggml_backend_dev_name(device));
    }
    return names;
}

Result<Names> choose_devices(const DeviceOptions& options) {
    BATON_LET(names, find_devices(options));
    if (names.empty()) return names;
    if (options.split_mode == SplitMode::none) names.resize(1);
    if (names.size() > llama_max_devices()) {
        return fail(Errc::invalid_argument, "a model spans at most {} devices; choose some with --device",
                    llama_max_devices());
    }
    if (!options.shares.empty() && options.shares.size() != names.size()) {
        return fail(Errc::invalid_argument, "--tensor-split has {} shares, and needs one for each of {}",
                    options.shares.size(), device_list(names));
    }
    if (!std::ranges::all_of(options.shares, [](float share) { return share > 0; })) {
        return fail(Errc::invalid_argument,
                    "each share of --tensor-split must be above 0; --device leaves a device out");
    }
    // llama.cpp would divide by layers instead, and not say so.
    if (options.split_mode == SplitMode::row && !std::ranges::all_of(names, can_split_rows)) {
        return fail(Errc::invalid_argument, "{} cannot divide a model by rows; use --split-mode layer",
                    device_list(names));
    }
    return names;
}

std::string device_list(const Names& names) {
    return names.empty() ? std::string(processor_name) : boost::join(names, ",");
}

}  // namespace baton::model
