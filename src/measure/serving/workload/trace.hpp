#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "baton/result.hpp"
#include "measure/serving/workload/prompt.hpp"

// Readers of recorded traffic. A bad row fails with its file and line.
namespace baton::measure {

struct TraceRequest {
    double arrival_s = 0;         ///< After the first request.
    std::vector<Stretch> prompt;  ///< See length_of() and tokens_of(). Never empty.
    std::uint32_t output_tokens = 1;

    bool operator==(const TraceRequest&) const = default;
};

/// In order of arrival.
using Trace = std::vector<TraceRequest>;

/// JSON lines of `timestamp` (ms), `input_length`, `output_length` and `hash_ids`. Each id stands for a block of the
/// prompt, and equal ids become equal tokens. What the ids don't cover is unique to the request.
Result<Trace> read_mooncake_trace(const std::filesystem::path& path, std::uint32_t block_tokens = 512);

/// CSV with the columns TIMESTAMP (an ISO date and time, or seconds), ContextTokens and GeneratedTokens.
Result<Trace> read_azure_trace(const std::filesystem::path& path);

/// Multiplies lengths, to no less than one token. Shared prefixes stay shared.
void scale_lengths(Trace& trace, double input_scale, double output_scale);

}  // namespace baton::measure
