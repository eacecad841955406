#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "baton/result.hpp"

namespace baton {

namespace transfer {
class Engine;
struct Operation;
}  // namespace transfer

/// How a transfer went. The names are static strings, and empty if no connection was made.
struct Telemetry {
    std::string_view transport;  ///< "cuda", "shm", "tcp", "ucx" or "nixl".
    std::string_view path;       ///< That name, or "cuda-ipc", "cuda-bounce", "shm-ring", "shm-mapped", "tcp-tls".
    std::uint64_t bytes = 0;     ///< Bytes sent or received so far.
    std::uint64_t spans = 0;     ///< Remote spans named so far, after adjacent ones were merged.
    std::chrono::steady_clock::time_point posted;
    std::chrono::steady_clock::time_point started;  ///< When it left the queue; zero until then.
    std::chrono::steady_clock::time_point ended;    ///< Zero until then.
    std::string fallback;                           ///< Why device memory did not go by "cuda-ipc", if it did not.
};

/// The work on a device that a read or write waits for. It is what has been queued by the time of the post.
struct After {
    enum class Kind : std::uint8_t { default_stream, stream, event, nothing };

    /// The handles are a cudaStream_t and a cudaEvent_t, or the driver's. They need to last only until the post.
    static After stream(void* stream) { return {Kind::stream, stream}; }
    static After event(void* event) { return {Kind::event, event}; }
    static After nothing() { return {Kind::nothing}; }

    /// As for cudaMemcpy, the legacy default stream; but only if a local span is device memory.
    Kind kind = Kind::default_stream;
    void* handle = nullptr;
};

struct TransferOptions {
    /// Counted from the post. When it runs out the transfer ends with Errc::timed_out.
    std::chrono::nanoseconds timeout = std::chrono::seconds(30);
    /// Sent to the peer once every byte has arrived, and only then.
    std::optional<std::string> notification;
    /// Called exactly once, with no lock held, by whichever thread ends the transfer: that may be the agent's own, or
    /// the one that posts. It may call the agent, but must not wait or throw.
    std::function<void(const Result<>&, const Telemetry&)> on_end;
    /// It starts when this work has finished, and later transfers of its kind to that peer wait behind it. Once it has
    /// ended, its own work on the device has finished too, so any stream may use the memory.
    After after;
};

/// An operation in flight. It ends exactly once, and from then on its local spans are never touched again.
/// Destroying the handle cancels it. Any thread; it may outlive its agent.
class [[nodiscard]] Transfer {
public:
    Transfer(Transfer&& other) noexcept = default;
    Transfer& operator=(Transfer&& other) noexcept;
    ~Transfer();

    /// Does a slice of the agent's work on this thread, and returns the outcome if there is one yet.
    std::optional<Result<>> poll();

    /// Works, or sleeps when there is nothing to do, until the transfer ends.
    Result<> wait();

    /// As wait(), but gives up after `limit`, leaving the transfer running.
    std::optional<Result<>> wait_for(std::chrono::nanoseconds limit);

    /// Ends the transfer with Errc::cancelled unless it has already ended. It does not wait for the peer, but it
    /// does for copies that it has already given to a device.
    void cancel();

    /// Gives up the handle and lets the transfer run on.
    void detach() &&;

    [[nodiscard]] Telemetry telemetry() const;

private:
    friend class Peer;
    Transfer(std::shared_ptr<transfer::Engine> engine, std::shared_ptr<transfer::Operation> operation);

    std::shared_ptr<transfer::Engine> engine_;
    std::shared_ptr<transfer::Operation> operation_;
};

}  // namespace baton
