#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "baton/transfer.hpp"
#include "transfer/link/wire.hpp"
#include "transfer/loop/loop.hpp"
#include "transfer/memory/span_cursor.hpp"

namespace baton::transfer {

class Remote;

/// A posted read, write or flush. Under the agent's lock, except that `result` may be read once `ended` is seen.
struct Operation {
    enum class Kind : std::uint8_t { read, write, flush };

    /// One piece of a read or write: equally many bytes on each side.
    struct Segment {
        Extents local;
        Extents remote;
        std::uint32_t bytes = 0;
        bool last = false;
    };

    Operation(Kind of_kind, SpanList local_spans, SpanList remote_spans, TransferOptions with_options)
        : kind(of_kind),
          local(std::move(local_spans)),
          remote(std::move(remote_spans)),
          options(std::move(with_options)),
          uncut_bytes(local.bytes()),
          telemetry{.posted = Clock::now()} {}

    /// Cuts the next segment, as large as the wire's limits allow on both sides.
    void cut(Segment& segment);

    Kind kind;
    SpanList local;
    SpanList remote;
    TransferOptions options;
    std::uint64_t uncut_bytes;
    SpanCursor local_cursor{local};
    SpanCursor remote_cursor{remote};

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
