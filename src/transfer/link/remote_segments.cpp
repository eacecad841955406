// How a Remote turns reads and writes into segments, and what it does with the answers.

#include "transfer/link/remote.hpp"

namespace baton::transfer {
namespace {

/// Enough to fill 100 Gb/s at a round trip of a millisecond. It also bounds what a cancelled read still brings in.
constexpr std::size_t read_window_bytes = 16 << 20;

}  // namespace

std::size_t Remote::add_segment() {
    // The window is refilled half at a time, so that requests go in batches and the owner can rest between them.
    const std::size_t share = read_window_full_ ? 2 : 1;
    read_window_full_ = read_bytes_in_flight_ >= read_window_bytes / share ||
                        reads_in_flight_.size() >= wire::max_reads_in_flight / share;
    const std::size_t cost = reads_.empty() || read_window_full_ ? 0 : add_read();
    return cost > 0 || (writes_.empty() && staged_.empty()) ? cost : add_write();
}

void Remote::begin_segment(Operation& operation, Segment& segment) const {
    if (operation.telemetry.transport.empty()) {
        operation.telemetry.transport = transport_->name();
        operation.telemetry.path = channel_->path();
        operation.telemetry.started = Clock::now();
    }
    operation.uncut.cut(wire::max_segment_bytes, wire::max_segment_extents, segment);
    operation.telemetry.spans += segment.remote.size();
    operation.all_sent = segment.last;
}

void Remote::count_payload(Operation& operation, std::uint32_t bytes, bool shared) const {
    Telemetry& telemetry = operation.telemetry;
    // A transfer that takes both paths is named for the slower.
    if (!shared || telemetry.bytes == 0) telemetry.path = shared ? "shm-mapped" : channel_->path();
    telemetry.bytes += bytes;
}

std::size_t Remote::add_read() {
    Operation& operation = *reads_.begin()->second;
    if (operation.on_device) [[unlikely]] {
        if (!may_start(operation)) return 0;
        if (operation.on_device->batches) return add_batch(operation);
    }
    begin_segment(operation, segment_);
    if (segment_.last) reads_.erase(reads_.begin());
    writer_.add(wire::Read{static_cast<std::uint32_t>(segment_.remote.size())}, wire::bytes_of(segment_.remote));
    reads_in_flight_.push_back({operations_.at(operation.id), segment_.local, segment_.bytes, segment_.last});
    read_bytes_in_flight_ += segment_.bytes;
    return 1 + wire::bytes_of(segment_.remote).size();
}

std::size_t Remote::add_write() {
    if (!staged_.empty() || writes_.begin()->second->on_device) [[unlikely]] {
        return add_device_write();
    }
    Operation& operation = *writes_.begin()->second;
    begin_segment(operation, segment_);
    if (segment_.last) writes_.erase(writes_.begin());
    return send_write(operation, segment_, {});
}

std::size_t Remote::send_write(Operation& operation, const Segment& segment, Staged stage) {
    if (auto resolved = resolve_outgoing(segment.local, {}, std::move(stage)); !resolved) {
        end(operation, resolved.transform_error(about_local));
        return 1;
    }
    writing_ = operations_.at(operation.id);
    const wire::Write write{operation.id, operation.epoch, static_cast<std::uint16_t>(segment.remote.size()),
                            segment.last};
    const bool shared = add_with_payload(write, wire::bytes_of(segment.remote), segment.local);
    count_payload(operation, segment.bytes, shared);
    return 1 + (shared ? 2 * wire::bytes_of(segment.remote).size() : segment.bytes);
}

// The peer has proved no name to us, so it may map only what every peer may read, and nothing that it could change.
bool Remote::peer_may_map(const LocalRegion& region) const {
    return region.allows({Claim::Use::read, {}}) && region.access != Access::put_short;
}

Result<> Remote::on_frame(const wire::Frame& frame) {
    using wire::Kind;
    if (frame.kind != Kind::data && frame.kind != Kind::read_end) shares_.finish_copies();
    switch (frame.kind) {
        case Kind::data: return open<wire::Data>(frame, std::bind_front(&Remote::on_data, this));
        case Kind::read_end: return open<wire::ReadEnd>(frame, std::bind_front(&Remote::on_read_end, this));
        case Kind::outcome: return open<wire::Outcome>(frame, std::bind_front(&Remote::on_outcome, this));
        case Kind::fenced:
            return open<wire::Fenced>(frame, [&](const auto& fenced, std::string_view) {
                metadata_.epoch = std::max(metadata_.epoch, fenced.epoch);
                return Result<>();
            });
        case Kind::share:
            return open<wire::Share>(frame, [&](const auto& share, std::string_view key) {
                if (KeyedPuts* puts = channel_->keyed_puts()) return puts->take_key(share.region, key);
                // A channel that has just broken has no keyed puts, and is about to say so.
                if (!key.empty()) return Result<>();
                return shares_.accept(share, *channel_).transform([&](const auto& mapping) {
                    if (share.writable != 0) windows_.add(share.region, mapping);
                });
            });
        case Kind::unshare:
            return open<wire::Unshare>(frame, [&](const auto& unshare, std::string_view) {
                windows_.close(unshare.region);
                if (KeyedPuts* puts = channel_->keyed_puts()) puts->drop_key(unshare.region);
                return on_sharing(frame);
            });
        case Kind::device_done: return open<wire::DeviceDone>(frame, std::bind_front(&Remote::on_device_done, this));
        default: return on_sharing(frame);
    }
}

Result<> Remote::on_data(const wire::Data& data, std::string_view source) {
    if (reads_in_flight_.empty()) return malformed(wire::Kind::data);
    PendingRead& read = reads_in_flight_.front();
    if (std::exchange(read.has_data, true) || data.bytes != read.bytes) return malformed(wire::Kind::data);
    Operation& operation = *read.operation;
    if (operation.carrier != nullptr) {
        if (auto resolved = resolve_incoming(read.local, {}); resolved) {
            count_payload(operation, data.bytes, !source.empty());
        } else {
            end(operation, resolved.transform_error(about_local));
        }
    }
    return take_payload(data.bytes, source, operation.carrier != nullptr);
}

Result<> Remote::on_read_end(const wire::ReadEnd& read_end, std::string_view message) {
    if (reads_in_flight_.empty() || (read_end.status == 0 && !reads_in_flight_.front().has_data)) {
        return malformed(wire::Kind::read_end);
    }
    const PendingRead read = std::move(reads_in_flight_.front());
    reads_in_flight_.pop_front();
    read_bytes_in_flight_ -= read.bytes;
    if (read.last || read_end.status != 0) end(*read.operation, peers_verdict(read_end.status, message));
    return {};
}

Result<> Remote::on_outcome(const wire::Outcome& outcome, std::string_view message) {
    Result<> result = peers_verdict(outcome.status, message);
    const auto found = operations_.find(outcome.operation);
    if (ledger_.is_next(outcome.operation)) {
        ledger_.close(std::move(result));
        // If nobody waits for this flush, its news is kept for the next.
        result = found == operations_.end() ? Result<>() : ledger_.take_news();
    }
    if (found == operations_.end()) return {};
    Operation& operation = *found->second;
    if (operation.kind == Operation::Kind::read || (result && !operation.all_sent)) {
        return malformed(wire::Kind::outcome);
    }
    end(operation, std::move(result));
    return {};
}

Result<> Remote::peers_verdict(std::uint64_t status, std::string_view message) const {
    return wire::result_of(status, message).transform_error([&](const Error& error) { return about_peer(error); });
}

}  // namespace baton::transfer
