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
    std::optional<order::OnDevice> device;

    [[nodiscard]] AgentOptions options(std::string agent) const;
};

std::vector<Path> all_paths();
std::vector<Path> host_paths();
/// The transport in BATON_TEST_LIBRARY, if any. A process can load only one, so each has a run of its own.
std::vector<Path> library_paths();
std::vector<Path> device_paths();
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

/// One side of a transfer: the spans that a test expects it to name, and the list that says so.
struct Side {
    Side(std::vector<Span> named) : spans(std::move(named)), list(spans) {}
    Side(std::vector<Span> named, SpanList given) : spans(std::move(named)), list(std::move(given)) {}

    std::vector<Span> spans;
    SpanList list;
};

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

    /// Reads and then writes between these spans, and checks every byte of both regions against a plain copy.
    void expect_both_ways(const Buffer& local, const Side& here, const Span& remote, const Side& there);

    /// One side of a transfer for midway(). Between devices that takes many spans, as a long one is copied at a stroke.
    static std::vector<Span> at_length(const Span& whole);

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
