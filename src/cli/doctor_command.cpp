#include <ggml-backend.h>

#include <boost/algorithm/string/join.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cstdio>
#include <format>
#include <memory>

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "baton/capabilities.hpp"
#include "cli/commands.hpp"
#include "measure/transfer/transport_check.hpp"
#include "model/devices.hpp"

namespace baton::cli {
namespace {

namespace json = boost::json;
using Names = std::vector<std::string>;

struct Device {
    std::string name;
    std::string kind;
    std::string description;
    std::size_t memory_bytes = 0;
};

const char* kind_of(ggml_backend_dev_t device) {
    switch (ggml_backend_dev_type(device)) {
        case GGML_BACKEND_DEVICE_TYPE_CPU: return "cpu";
        case GGML_BACKEND_DEVICE_TYPE_GPU:
        case GGML_BACKEND_DEVICE_TYPE_IGPU: return "gpu";
        default: return "accelerator";
    }
}

std::vector<Device> list_devices() {
    std::vector<Device> devices;
    for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
        ggml_backend_dev_t device = ggml_backend_dev_get(i);
        ggml_backend_dev_props properties{};
        ggml_backend_dev_get_props(device, &properties);
        devices.push_back({properties.name, kind_of(device), properties.description, properties.memory_total});
    }
    return devices;
}

/// The instruction sets that matter to llama.cpp, by its names, and whether this processor has each.
std::vector<std::pair<std::string, bool>> processor_instructions() {
#if defined(__x86_64__)
    return {{"SSE3", __builtin_cpu_supports("sse3")},      {"SSSE3", __builtin_cpu_supports("ssse3")},
            {"AVX", __builtin_cpu_supports("avx")},        {"AVX2", __builtin_cpu_supports("avx2")},
            {"F16C", __builtin_cpu_supports("f16c")},      {"FMA", __builtin_cpu_supports("fma")},
            {"AVX512", __builtin_cpu_supports("avx512f")}, {"AVX512_VNNI", __builtin_cpu_supports("avx512vnni")}};
#elif defined(__aarch64__)
    // The bit of HWCAP2_I8MM, which older headers lack.
    constexpr unsigned long int8_matrices = 1 << 13;
    return {{"NEON", getauxval(AT_HWCAP) & HWCAP_ASIMD},
            {"DOTPROD", getauxval(AT_HWCAP) & HWCAP_ASIMDDP},
            {"MATMUL_INT8", getauxval(AT_HWCAP2) & int8_matrices}};
#else
    return {};
#endif
}

bool llama_uses(std::string_view instructions) {
    ggml_backend_reg_t cpu = ggml_backend_reg_by_name("CPU");
    void* features = cpu ? ggml_backend_reg_get_proc_address(cpu, "ggml_backend_get_features") : nullptr;
    if (!features) return false;
    for (auto* feature = reinterpret_cast<ggml_backend_get_features_t>(features)(cpu); feature->name; ++feature) {
        if (feature->name == instructions) return true;
    }
    return false;
}

/// Each by its name. A feature such as "tcp-ipv6" has its transport's.
std::vector<std::pair<std::string, bool>> list_capabilities(const std::string& probe) {
    const auto [confidential, guarded, fences_puts] = capabilities_of(probe.substr(0, probe.find('-'))).value();
    return {{"confidential", confidential}, {"guarded", guarded}, {"fences_puts", fences_puts}};
}

struct Findings {
    std::vector<TransportStatus> transports;
    std::vector<Device> devices;
    Names used;
    Names unused;

    [[nodiscard]] std::string advice() const {
        if (unused.empty()) return "this build suits the processor";
        return "a native build would run models faster on this processor: build and install llama.cpp here, then "
               "`make build LLAMA_PREFIX=/its/install/prefix`";
    }
};

Findings examine() {
    model::start_drivers();
    Findings findings{perf::check_transports(), list_devices()};
    for (const auto& [name, present] : processor_instructions()) {
        if (present) (llama_uses(name) ? findings.used : findings.unused).push_back(name);
    }
    return findings;
}

std::string as_json(const Findings& findings) {
    json::array transports;
    for (const auto& [name, available, reason] : findings.transports) {
        json::object capabilities;
        for (const auto& [capability, has] : list_capabilities(name)) capabilities[capability] = has;
        transports.push_back(
            json::object{{"name", name}, {"available", available}, {"reason", reason}, {"capabilities", capabilities}});
    }
    json::array devices;
    for (const auto& [name, kind, description, memory] : findings.devices) {
        devices.push_back(
            json::object{{"name", name}, {"kind", kind}, {"description", description}, {"memory_bytes", memory}});
    }
    const json::object llama{{"is_native", findings.unused.empty()},
                             {"instructions_used", json::array(findings.used.begin(), findings.used.end())},
                             {"instructions_unused", json::array(findings.unused.begin(), findings.unused.end())},
                             {"advice", findings.advice()}};
    return json::serialize(json::object{{"transports", transports}, {"devices", devices}, {"llama_cpp", llama}});
}

std::string as_text(const Findings& findings) {
    std::string text = "Transports\n";
    for (const auto& [name, available, reason] : findings.transports) {
        text += std::format("  {:<15} {:<4} {}\n", name, available ? "yes" : "no", reason);
        Names lacks;
        for (const auto& [capability, has] : list_capabilities(name)) {
            if (!has) lacks.push_back(capability);
        }
        if (!available || name.contains('-') || lacks.empty()) continue;
        text += std::format("  {:<20} lacks: {}\n", "", boost::join(lacks, ", "));
    }
    text += "\nDevices\n";
    for (const auto& [name, kind, description, memory] : findings.devices) {
        const std::string size = memory > 0 ? std::format(", {} MiB", memory >> 20) : "";
        text += std::format("  {:<15} {}: {}{}\n", name, kind, description, size);
    }
    text += std::format("\nllama.cpp\n  {:<15} {}\n", "uses", boost::join(findings.used, " "));
    if (!findings.unused.empty())
        text += std::format("  {:<15} {}\n", "leaves unused", boost::join(findings.unused, " "));
    return text + "  " + findings.advice();
}

}  // namespace

void add_doctor_command(CLI::App& app, Action& action) {
    const auto wants_json = std::make_shared<bool>(false);
    CLI::App& command = *app.add_subcommand("doctor", "List the transports and devices, and say why any is missing");
    command.footer(
        "Each transport is tried with a real transfer. The exit status is 1 if none works.\n\n"
        "Examples:\n"
        "  baton doctor\n"
        "  BATON_TRANSPORTS=tcp baton doctor --json");
    command.add_flag("--json", *wants_json, "Print one JSON object");
    command.callback([wants_json, &action] {
        action = [wants_json] {
            const Findings findings = examine();
            std::puts((*wants_json ? as_json(findings) : as_text(findings)).c_str());
            return std::ranges::any_of(findings.transports, &TransportStatus::available) ? 0 : 1;
        };
    });
}

}  // namespace baton::cli
