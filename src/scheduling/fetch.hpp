#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "generation/request.hpp"

namespace baton::scheduling {

/// What one worker asks of another: the KV of `tokens` from position `from` on.
struct Fetch {
    std::string scope;
    std::vector<generation::Token> tokens;
    std::uint32_t from = 0;
    double due_in_seconds = 0;  ///< So that a request that has waited on one worker does not start afresh on the other.
    std::vector<generation::Image> images;
    std::string request_id;  ///< For logs.
};

}  // namespace baton::scheduling
