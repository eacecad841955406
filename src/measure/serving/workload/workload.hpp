#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "baton/result.hpp"
#include "measure/serving/workload/prompt.hpp"

namespace baton::measure {

inline constexpr double unlimited_rate = std::numeric_limits<double>::infinity();

enum class Dataset : std::uint8_t { random, mixed, sharegpt, multi_turn, mooncake, azure };

struct Lengths {
    std::uint32_t input = 0;
    std::uint32_t output = 0;
};

struct WorkloadOptions {
    Dataset dataset = Dataset::random;
    std::filesystem::path path;
    std::uint32_t count = 1000;  ///< Of sessions. A trace may have fewer.
    std::uint64_t seed = 0;
    double burstiness = 1;

    Lengths random{1024, 128};
    std::uint32_t prefix_tokens = 0;  ///< These two hold for every made-up prompt.
    double range_ratio = 0;

    double document_share = 0.2;
    Lengths chat{32, 64};
    Lengths document{768, 32};

    std::optional<std::uint32_t> sharegpt_output;

    std::uint32_t turns = 4;
    Lengths turn{64, 64};

    std::uint32_t block_tokens = 512;
    double trace_speed = 1;
    double input_scale = 1;
    double output_scale = 1;
};

/// One request. Its prompt is made up, or else it is `text`.
struct Turn {
    std::vector<Stretch> made_up;
    std::string text;
    std::uint32_t output_tokens = 1;

    /// Exact for ids, and a guess for words and text.
    [[nodiscard]] std::uint32_t input_tokens() const;

    bool operator==(const Turn&) const = default;
};

/// What one user asks. Each turn follows the answer to the one before.
struct Session {
    double arrival_s = 0;
    std::string kind;  ///< "chat" or "document" in the mixed workload.
    std::vector<Turn> turns;

    bool operator==(const Session&) const = default;
};

struct Workload {
    std::vector<Session> sessions;  ///< In order of arrival, from time 0. Never empty.
    bool recorded_times = false;    ///< Whether the arrivals are a trace's.

    /// The sessions at a mean of `rate` a second. At unlimited_rate they all arrive at once, unless their times were
    /// recorded. A `salt` other than 0 changes the prompts but not their shape, so that no server has them cached.
    [[nodiscard]] std::vector<Session> at(double rate, std::uint64_t salt) const;
};

/// The same options give the same workload.
Result<Workload> make_workload(const WorkloadOptions& options);

}  // namespace baton::measure
