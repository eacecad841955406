// How a Remote starts a transfer that involves a device, and how it writes device memory as segments.

#include "transfer/link/remote.hpp"

namespace baton::transfer {

Result<> Remote::prepare_for_devices(Operation& operation) {
    const After after = operation.options.after;
    const bool is_named = after.kind == After::Kind::stream || after.kind == After::Kind::event;
    const bool touches_ours = operation.uncut.local.list().touches_device();
    if (!is_named && !touches_ours && !operation.uncut.remote.list().touches_device()) [[likely]] {
        return {};
    }
    if (is_named && operation.kind == Operation::Kind::flush) {
        return fail(Errc::invalid_argument, "a flush cannot wait for a stream or an event");
    }
    if (is_named && registry_.devices().empty()) {
        return fail(Errc::invalid_argument, "only an agent that has registered device memory can wait for a device");
    }
    operation.on_device = std::make_unique<Operation::OnDevice>();
    if (after.kind == After::Kind::nothing || (!is_named && !touches_ours)) return {};
    for (Device* device : registry_.devices()) {
        BATON_LET(work, device->follow(after));
        if (work) operation.on_device->awaited.push_back(std::move(work));
        // Each device has a default stream of its own.
        if (is_named && after.handle != nullptr) break;
    }
    device_.stay_awake();
    return {};
}

// The host watches the caller's work. If a stream of ours waited for it, so would cancels and other peers' transfers.
bool Remote::may_start(Operation& operation) {
    Operation::OnDevice& state = *operation.on_device;
    for (; !state.awaited.empty(); state.awaited.pop_back()) {
        const Result<bool> finished = state.awaited.back()->poll();
        if (finished == true) continue;
        if (!finished) end(operation, std::unexpected(finished.error()));
        device_.look_again();
        return false;
    }
    if (!std::exchange(state.has_route, true)) choose_route(operation);
    return true;
}

void Remote::choose_route(Operation& operation) const {
    const ListData& local = operation.uncut.local.list();
    const ListData& remote = operation.uncut.remote.list();
    if (local.bytes == 0 || (!local.touches_device() && !remote.touches_device())) return;
    std::string& fallback = operation.telemetry.fallback;
    if (!local.is_all_on_device() || !remote.is_all_on_device()) {
        fallback = "some of its spans are host memory";
    } else if (!transport_->is_local()) {
        fallback = std::format("the peer is reached by {}", transport_->name());
    } else if (!uses_cuda_) {
        fallback = "this agent's transports leave cuda out";
    } else {
        operation.on_device->batches.emplace(operation.local, operation.remote);
    }
}

/// Cuts writes ahead of the connection, so that the device gathers some segments while another is being sent.
void Remote::stage_writes() {
    while (staged_.size() < staging_depth && !writes_.empty()) {
        Operation& operation = *writes_.begin()->second;
        // If a write in flight is declined it starts again, and must still land before this one.
        if (!operation.on_device || !may_start(operation) || operation.on_device->batches || has_write_in_flight())
            return;
        StagedWrite write{&operation};
        begin_segment(operation, write.segment);
        if (write.segment.last) writes_.erase(writes_.begin());
        if (Stage::is_needed(write.segment.local, registry_)) {
            write.stage = Stage::gather(write.segment.local, {}, registry_, device_);
        }
        staged_.push_back(std::move(write));
    }
}

std::size_t Remote::add_device_write() {
    stage_writes();
    if (staged_.empty()) {
        Operation* next = writes_.empty() ? nullptr : writes_.begin()->second;
        return next != nullptr && next->on_device && next->on_device->batches ? add_batch(*next) : 0;
    }
    if (!is_gathered(staged_.front().stage)) return 0;
    StagedWrite write = std::move(staged_.front());
    staged_.pop_front();
    return send_write(*write.operation, write.segment, std::move(write.stage));
}

void Remote::end_on_devices(Operation& operation, bool is_done) {
    const auto is_its = [&](const auto& piece) { return piece.operation == &operation; };
    if (std::erase_if(staged_, is_its) > 0 || !is_done) device_.settle();
    for (Flight& flight : flights_) {
        if (is_its(flight)) flight.operation = nullptr;
    }
    operation.on_device->awaited.clear();
}

}  // namespace baton::transfer
