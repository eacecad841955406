#pragma once

#include <memory>

#include "generation/fingerprint.hpp"
#include "model/projector.hpp"
#include "model/weights.hpp"
#include "scheduling/load.hpp"
#include "worker/settings.hpp"

namespace baton::worker {

/// A model with a KV cache that suits the settings and the machine.
struct LoadedModel {
    std::unique_ptr<model::Weights> weights;
    std::unique_ptr<model::Projector> projector;  ///< Null if it reads no images.
    std::unique_ptr<generation::Runner> runner;
    scheduling::Capacity capacity;
    generation::Fingerprint fingerprint;
    std::uint64_t spare_bytes = 0;  ///< The host memory that is left when its KV and prefix caches are full.
};

/// Call it before the process has other threads: it sets the environment that math libraries read.
Result<LoadedModel> load_model(const std::filesystem::path& file, const ModelSettings& settings);

}  // namespace baton::worker
