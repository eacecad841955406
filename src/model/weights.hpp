#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "generation/runner.hpp"
#include "model/devices.hpp"

struct llama_model;

namespace baton::model {

class Projector;

struct RunnerOptions {
    std::uint32_t threads = 1;
    std::uint32_t kv_tokens = 0;
    std::uint32_t sequences = 0;    ///< At most max_sequences.
    std::uint32_t step_tokens = 0;  ///< The most in one run().
    std::string kv_type = "f16";    ///< "f16", "q8_0" or "q4_0".
    bool flash_attention = true;
    Projector* projector = nullptr;  ///< For images. It must outlive the runner.
    bool on_processor = false;       ///< Whether no accelerator is in use. Weights::make_runner sets it.
};

/// llama.cpp has 256, and the runner keeps one for itself.
inline constexpr std::uint32_t max_sequences = 255;

/// A model's weights, in host memory or on devices. It must outlive its runners.
class Weights {
public:
    static Result<std::unique_ptr<Weights>> load(const std::filesystem::path& path, const DeviceOptions& options = {});

    [[nodiscard]] const llama_model& model() const { return *model_; }
    [[nodiscard]] std::uint32_t trained_context() const;
    [[nodiscard]] std::uint32_t vocabulary_size() const;
    [[nodiscard]] std::uint64_t bytes() const;
    /// Counting the output as one.
    [[nodiscard]] std::uint32_t layers() const;
    [[nodiscard]] std::uint32_t device_layers() const { return device_layers_; }
    /// The accelerators in use. Even with no layers, one takes over large steps.
    [[nodiscard]] const std::vector<std::string>& devices() const { return devices_; }
    /// Those in words, for people.
    [[nodiscard]] std::string placement() const;

    /// Runs two tokens through a tiny cache, to learn how it is saved and to see that the model works.
    [[nodiscard]] Result<generation::CacheShape> probe(RunnerOptions options) const;

    [[nodiscard]] Result<std::unique_ptr<generation::Runner>> make_runner(RunnerOptions options,
                                                                          const generation::CacheShape& shape) const;

private:
    Weights(const std::filesystem::path& path, std::vector<std::string> devices, const DeviceOptions& options);

    std::vector<std::string> devices_;
    std::vector<float> shares_;  ///< The model points to them.
    std::unique_ptr<llama_model, void (*)(llama_model*)> model_;
    std::vector<generation::Token> end_tokens_;
    std::uint32_t device_layers_ = 0;
};

}  // namespace baton::model
