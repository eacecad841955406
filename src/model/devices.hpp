#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "baton/result.hpp"

namespace baton::model {

/// llama.cpp's name for the processor.
inline constexpr std::string_view processor_name = "CPU";

/// How a model is divided when it has several devices. With `none` it uses only the first. llama.cpp's experimental
/// `tensor` mode is left out, as it gave wrong answers in a hand-off.
enum class SplitMode : std::uint8_t { none, layer, row };

/// Where a model should run.
struct DeviceOptions {
    std::vector<std::string> names;       ///< Empty for the default.
    std::optional<std::uint32_t> layers;  ///< The most on devices, counting the output as one. By default all.
    SplitMode split_mode = SplitMode::layer;
    std::vector<float> shares;  ///< One for each device. If empty, in proportion to their free memory.
};

/// Starts the drivers of this build of llama.cpp, which a process that only tokenises must not do. Only the first call
/// does anything. It may start threads.
void start_drivers();

/// The accelerators that the options name in any letter case, as llama.cpp spells them; none for "cpu" or "none". An
/// empty list means all that one back end has, since CUDA and Vulkan may each list the same card. It takes no memory on
/// any of them.
Result<std::vector<std::string>> find_devices(const DeviceOptions& options);

/// The accelerators that one model should use, if the other options suit them.
Result<std::vector<std::string>> choose_devices(const DeviceOptions& options);

/// As --device takes them.
std::string device_list(const std::vector<std::string>& names);

}  // namespace baton::model
