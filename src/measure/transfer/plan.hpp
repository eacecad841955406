#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "measure/transfer/blocks.hpp"
#include "measure/transfer/timings.hpp"

namespace baton::perf {

inline constexpr std::array<std::string_view, 5> test_names{"put_lat", "put_bw", "notify_lat", "notify_bw",
                                                            "kv_blocks"};

/// What one run of `baton perf` measures. The side that drives it sends this to its peer.
struct Plan {
    std::string test;
    /// Of a message or a block. Each is measured in turn.
    std::vector<std::uint64_t> sizes;
    Rounds rounds;

    // The rest is for kv_blocks.

    std::vector<std::string> operations{"read"};  ///< "read" or "write".
    Workload workload;
    std::string memory = "caller";  ///< "caller", "baton", "device" or "device-unexposed".
    bool small_pages = false;
    /// How long the caller sleeps between polls.
    std::uint32_t poll_milliseconds = 0;

    [[nodiscard]] bool moves_blocks() const { return test == "kv_blocks"; }
    [[nodiscard]] bool uses_puts() const { return test.starts_with("put_"); }
    [[nodiscard]] bool times_latency() const { return test.ends_with("_lat"); }

    /// Fails if a size does not suit the test.
    [[nodiscard]] Result<> validate() const;
};

}  // namespace baton::perf
