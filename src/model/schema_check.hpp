#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "model/sandbox.hpp"

namespace baton::model {

struct SchemaFault {
    std::size_t place = 0;  ///< In the list.
    std::string reason;
};

/// Compiles JSON schemas in a child process, on trial, so that one that takes too much time, memory or stack never
/// reaches a worker. Any thread but the I/O thread.
class SchemaCheck {
public:
    explicit SchemaCheck(SandboxOptions options = {.timeout = std::chrono::seconds(3)});

    /// Nothing if one grammar can enforce them all. An Error is the server's own.
    Result<std::optional<SchemaFault>> find_fault(const std::vector<std::string>& schemas);

private:
    Sandbox sandbox_;
};

}  // namespace baton::model
