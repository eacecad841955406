#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <ostream>

#include "transfer/support/host.hpp"
#include "transfer/support/puppet.hpp"

namespace baton::test {

using namespace std::chrono_literals;

/// One way for bytes to travel. A new transport adds itself to all_paths(), and must then pass the whole suite.
struct Path {
    std::string label;
    std::string transport;
    std::string name;  ///< In telemetry.
    bool allocated = false;
    Encryption encryption = Encryption::between_hosts;
    std::string host = "127.0.0.1";

    [[nodiscard]] AgentOptions options(std::string agent) const;
};

std::vector<Path> all_paths();
std::vector<Path> tcp_paths();
std::vector<Path> path_named(std::string_view label);
void PrintTo(const Path& path, std::ostream* out);

/// "done", or the name of the error's code.
std::string_view outcome(const Result<>& result);
std::string_view outcome(const Answer& answer);
inline std::string_view outcome(Transfer transfer) { return outcome(transfer.wait()); }
template <class T>
std::string_view outcome(const Result<T>& result) {
    return result ? "done" : to_string(result.error().code);
}

/// An agent named "near" in this process, with a handle to one named "far" in another.
class OnPath : public testing::TestWithParam<Path> {
protected:
    /// Each is filled with the pattern of a seed of its own, and is the kind of memory that the path is about.
    Buffer near_buffer(std::size_t size, Access access = Access::read_write);
    Span far_region(std::size_t size, Access access = Access::read_write, std::string audience = {});
    /// What a region of far held at first.
    static std::string original(const Span& far_region) { return pattern(far_region.length, far_region.region); }

    /// Whether a small write and a read of it through `through` work.
    testing::AssertionResult works(Peer& through);

    /// Calls `start`, which begins a long transfer into `destination`, and then `interrupt` once the first bytes of it
    /// have landed and before the last can.
    void midway(const Buffer& destination, const std::function<void()>& start, const std::function<void()>& interrupt);

    void SetUp() override;

    // NOLINTBEGIN(readability-identifier-naming)
    std::optional<Puppet> far;
    std::optional<Agent> near;
    std::optional<Peer> peer;
    // NOLINTEND(readability-identifier-naming)
};

}  // namespace baton::test

/// Declares a suite whose tests run on each of `paths`.
// NOLINTBEGIN(bugprone-macro-parentheses): `Suite` is being declared.
#define BATON_SUITE_ON(Suite, paths) \
    class Suite : public OnPath {};  \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(paths), testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
