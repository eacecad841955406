#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "baton/transfer.hpp"
#include "transfer/device/batch_cutter.hpp"
#include "transfer/loop/loop.hpp"
#include "transfer/wire.hpp"

namespace baton::transfer {

class Remote;

/// A posted read, write or flush. Under the agent's lock, except that `result` may be read once `ended` is seen.
struct Operation {
    enum class Kind : std::uint8_t { read, write, flush };

    /// What it has if either side is device memory, or it waits for a device.
    struct OnDevice {
        std::vector<std::unique_ptr<Work>> awaited;  ///< The caller's.
        bool has_route = false;
        std::optional<BatchCutter> batches;  ///< While it goes from device to device, and not as segments.
        bool bounces = false;                ///< A batch of it was bounced, so the next is likely to be.
    };

    Operation(Kind of_kind, SpanList local_spans, SpanList remote_spans, TransferOptions with_options)
        : kind(of_kind),
          local(std::move(local_spans)),
          remote(std::move(remote_spans)),
          options(std::move(with_options)),
          telemetry{.posted = Clock::now()} {}

    Kind kind;
    SpanList local;
    SpanList remote;
    TransferOptions options;
    Uncut uncut{local, remote};
    std::unique_ptr<OnDevice> on_device;

    std::uint64_t id = 0;
    wire::Epoch epoch = 0;
    bool all_sent = false;
    Remote* carrier = nullptr;  ///< Null unless it is in flight.
    Timer deadline;

    Telemetry telemetry;
    Result<> result;
    std::atomic<bool> ended = false;
};

}  // namespace baton::transfer
