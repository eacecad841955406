// A Remote's messages, puts and flushes, which have no handle and are copied into its queue.

#include "transfer/link/remote.hpp"

namespace baton::transfer {
namespace {

/// Past this, callers are told to come back later.
constexpr std::size_t max_queued_bytes = 1 << 20;

}  // namespace

[[gnu::always_inline]] inline Result<> Remote::admit_short() {
    if (!channel_) [[unlikely]] {
        if (closed_) return std::unexpected(*closed_);
        connect();
    }
    if (writer_.queued_bytes() >= max_queued_bytes) [[unlikely]] {
        driver_.posted(*this);
        return std::unexpected(Error{Errc::would_block, "queue is full"});
    }
    ledger_.count();
    return {};
}

Result<> Remote::notify(std::string_view message) {
    BATON_TRY(admit_short());
    writer_.add_message(wire::never_fenced, message);
    driver_.posted(*this);
    return {};
}

Result<> Remote::put(RegionId region, std::uint64_t offset, std::span<const std::byte> bytes) {
    // A direct store must not overtake a put that is still in the queue.
    const bool may_store = ledger_.queued_puts_have_landed();
    if (may_store && windows_.has(region) && windows_.select(region).put(region, offset, bytes)) return {};
    KeyedPuts* keyed = channel_ ? channel_->keyed_puts() : nullptr;
    const bool has_key = keyed != nullptr && keyed->has_key(region);
    if (may_store && has_key && keyed->put_short(region, offset, bytes)) {
        ledger_.count();
        driver_.posted(*this);
        return {};
    }
    BATON_TRY(admit_short());
    windows_.deselect();
    ledger_.mark_queued_put();
    writer_.add(wire::Put{offset, region, metadata_.epoch},
                {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    if (!ledger_.has_open() && (has_key || windows_.has(region))) add_flush(++last_id_);
    driver_.posted(*this);
    return {};
}

void Remote::add_flush(std::uint64_t operation) {
    writer_.add(wire::Flush{operation});
    ledger_.open(operation);
}

}  // namespace baton::transfer
