#pragma once

#include <filesystem>

#include "generation/fingerprint.hpp"
#include "model/weights.hpp"

namespace baton::model {

/// Describes what a KV cache of this model depends on. Hashing the weights reads the whole file, so the hash is
/// remembered in `memo_folder` for as long as the file is untouched.
Result<generation::Fingerprint> fingerprint(const std::filesystem::path& path, const RunnerOptions& options,
                                            const generation::CacheShape& shape,
                                            const std::filesystem::path& memo_folder);

/// The same for a projector, of which an empty `path` means none.
Result<generation::Fingerprint> projector_fingerprint(const std::filesystem::path& path, std::uint32_t tile_tokens,
                                                      const std::filesystem::path& memo_folder);

}  // namespace baton::model
