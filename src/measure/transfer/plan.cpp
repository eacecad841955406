#include "measure/transfer/plan.hpp"

#include "base/error.hpp"
#include "baton/peer.hpp"
#include "measure/transfer/ports.hpp"

namespace baton::perf {

Result<> Plan::validate() const {
    const std::size_t most = uses_puts() ? max_put_short_bytes : max_notification_bytes;
    for (const std::uint64_t size : sizes) {
        if (moves_blocks()) {
            BATON_TRY(workload.layout(size));
        } else if (size < Payload::least_bytes || size > most) {
            return fail(Errc::invalid_argument, "{} takes a --size from {} to {} bytes, not {}", test,
                        Payload::least_bytes, most, size);
        }
    }
    return {};
}

}  // namespace baton::perf
