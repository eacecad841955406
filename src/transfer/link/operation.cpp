#include "transfer/link/operation.hpp"

namespace baton::transfer {

void Operation::cut(Segment& segment) {
    const SpanCursor before = remote_cursor;
    const std::uint32_t most = remote_cursor.take(wire::max_segment_bytes, wire::max_segment_extents, segment.remote);
    segment.bytes = local_cursor.take(most, wire::max_segment_extents, segment.local);
    if (segment.bytes < most) {
        remote_cursor = before;
        remote_cursor.take(segment.bytes, wire::max_segment_extents, segment.remote);
    }
    uncut_bytes -= segment.bytes;
    segment.last = uncut_bytes == 0;
    telemetry.spans += segment.remote.size();
}

}  // namespace baton::transfer
