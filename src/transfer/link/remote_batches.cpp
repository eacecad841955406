// How a Remote moves a transfer from device to device, in batches, and what it does with the answers.

#include "base/codec.hpp"
#include "base/text.hpp"
#include "transfer/link/remote.hpp"

namespace baton::transfer {
namespace {

void note_bounce(Operation& operation, std::string reason) {
    operation.on_device->bounces = true;
    operation.telemetry.path = "cuda-bounce";
    operation.telemetry.fallback = std::move(reason);
}

}  // namespace

std::size_t Remote::add_batch(Operation& operation) {
    if (flights_.size() == wire::max_batches_in_flight) return 0;
    const bool is_write = operation.kind == Operation::Kind::write;
    Telemetry& telemetry = operation.telemetry;
    if (telemetry.transport.empty()) {
        telemetry.transport = "cuda";
        telemetry.path = "cuda-ipc";
        telemetry.started = Clock::now();
    }
    std::uint32_t slot = 0;
    while (std::ranges::contains(flights_, slot, &Flight::slot)) ++slot;
    Flight& flight = flights_.emplace_back(Flight{&operation, slot});
    const Result<> started = start_flight(flight);
    if (flight.batch.last) queue_of(operation).erase(operation.id);
    telemetry.spans += flight.batch.spans;
    if (!started) give_up(operation, started.error());
    device_.stay_awake();
    const std::size_t before = writer_.queued_bytes();
    advance_batches();
    const std::size_t cost = 1 + writer_.queued_bytes() - before;
    // The peer's device starts on this batch of a write while the next is being cut.
    if (is_write) writer_.send(*channel_);
    return cost;
}

Result<> Remote::start_flight(Flight& flight) {
    Operation& operation = *flight.operation;
    const bool is_read = operation.kind == Operation::Kind::read;
    BatchCutter& cutter = operation.on_device->batches.value();
    Batch& batch = flight.batch;

    const BatchCutter before = cutter;
    batch = cutter.cut(operation.on_device->bounces ? wire::max_bounce_bytes : max_batch_bytes);
    const Result<> offered = is_read ? Result<>() : device_shares_.offer(batch.local, false);
    const bool is_mapped = is_read ? device_shares_.has(batch.remote) : offered.has_value();
    if (!is_mapped && batch.bytes > wire::max_bounce_bytes) {
        cutter = before;
        batch = cutter.cut(wire::max_bounce_bytes);
    }

    // With the source mapped a read starts at once, and the owner's consent comes while it runs.
    if (is_read) return is_mapped ? land(flight, batch.remote) : Result<>();
    BATON_LET(source, device_shares_.place_ours(batch.local, {}).transform_error(about_local));
    operation.telemetry.bytes += batch.bytes;
    if (is_mapped) return {};
    note_bounce(operation, offered.error().message);
    BATON_LET(packing, device_shares_.pack(batch.local, source, flight.slot));
    flight.packing = packing;
    batch.local = DeviceShares::packed(batch.local, flight.slot);
    return {};
}

Result<> Remote::land(Flight& flight, const Selection& source) {
    BATON_LET(to, device_shares_.place_ours(flight.batch.local, {}).transform_error(about_local));
    BATON_LET(landing, device_shares_.pull(to, source, flight.batch.first));
    flight.landing = landing;
    flight.operation->telemetry.bytes += flight.batch.bytes;
    return {};
}

void Remote::send_flight(Flight& flight) {
    const Operation* operation = flight.operation;
    flight.state = operation != nullptr ? Flight::State::sent : Flight::State::answered;
    if (operation == nullptr) return;
    const std::string remote = codec::encode(flight.batch.remote);
    if (operation->kind == Operation::Kind::read) {
        writer_.add(wire::DeviceRead{flight.slot}, remote);
    } else {
        writer_.add(wire::DeviceWrite{operation->epoch, flight.batch.first}, remote, codec::encode(flight.batch.local));
    }
}

void Remote::advance_batches() {
    for (Flight& flight : flights_) {
        if (flight.state != Flight::State::unsent) continue;
        if (!device_.done(flight.packing)) break;
        send_flight(flight);
    }
    while (!flights_.empty() && flights_.front().state == Flight::State::answered &&
           device_.done(flights_.front().landing)) {
        const Flight flight = std::move(flights_.front());
        flights_.pop_front();
        if (flight.operation != nullptr && flight.batch.last) end(*flight.operation, {});
    }
}

Result<> Remote::on_device_done(const wire::DeviceDone& done, std::string_view text) {
    const auto flight = std::ranges::find(flights_, Flight::State::sent, &Flight::state);
    if (flight == flights_.end()) return malformed(wire::Kind::device_done);
    flight->state = Flight::State::answered;
    if (Operation* operation = flight->operation) {
        Result<> result = peers_verdict(done.status, text);
        if (result && operation->kind == Operation::Kind::read && flight->landing == 0) {
            const Selection& source = flight->batch.remote;
            if (done.bounced != 0) note_bounce(*operation, printable(text));
            result =
                done.bounced != 0 ? land(*flight, DeviceShares::packed(source, flight->slot)) : land(*flight, source);
        }
        if (!result) give_up(*operation, result.error());
    }
    device_.stay_awake();
    advance_batches();
    return {};
}

void Remote::give_up(Operation& operation, const Error& error) {
    if (error.code != declined) {
        end(operation, std::unexpected(error));
        return;
    }
    // Every transfer in flight starts again, so that writes still land in order.
    for (Flight& flight : flights_) {
        Operation* again = std::exchange(flight.operation, nullptr);
        if (again == nullptr) continue;
        again->on_device->batches.reset();
        again->telemetry = {.posted = again->telemetry.posted, .fallback = error.message};
        queue_of(*again).emplace(again->id, again);
    }
}

bool Remote::has_write_in_flight() const {
    return std::ranges::any_of(flights_, [](const Flight& flight) {
        return flight.operation != nullptr && flight.operation->kind == Operation::Kind::write;
    });
}

}  // namespace baton::transfer
