// A Remote's connection, and the life of its operations from post to end.

#include "transfer/link/remote.hpp"

#include "base/text.hpp"

namespace baton::transfer {
namespace {

Result<> validate(const Operation& operation) {
    if (operation.local.bytes() == UINT64_MAX || operation.remote.bytes() == UINT64_MAX) {
        return fail(Errc::out_of_range, "the offsets or lengths of the spans overflow");
    }
    if (operation.local.bytes() != operation.remote.bytes()) {
        return fail(Errc::invalid_argument, "the local spans hold {} bytes, and the remote spans {}",
                    operation.local.bytes(), operation.remote.bytes());
    }
    return operation.options.notification ? wire::check_message(*operation.options.notification) : Result<>();
}

}  // namespace

Remote::Remote(Driver& driver, const Registry& registry, const ConnectSettings& settings, Metadata metadata)
    : Link(driver, registry, settings.cuda),
      metadata_(std::move(metadata)),
      dialer_(driver.loop(), settings, std::bind_front(&Remote::on_dialed, this)) {}

void Remote::update(Metadata metadata) {
    if (metadata.instance != metadata_.instance) {
        lose_connection({Errc::unavailable, "it has restarted"});
    } else {
        metadata.epoch = std::max(metadata.epoch, metadata_.epoch);
        // A connection has the name and the rights of the key that it proved.
        if (metadata.credential.identity != metadata_.credential.identity) {
            lose_connection({Errc::unavailable, "its new metadata has another key"});
        }
    }
    metadata_ = std::move(metadata);
    connect();
}

void Remote::connect() {
    if (!channel_ && !dialer_.running() && !closed_) dialer_.start(metadata_);
}

void Remote::on_dialed(Result<Connection> connection) {
    if (!connection) {
        const Error& error = connection.error();
        const char* hint = error.code == Errc::incompatible ? "" : ". If it has restarted, load its new metadata";
        lose_connection({error.code, std::format("cannot connect ({}){}", error.message, hint)});
        return;
    }
    use(std::move(*connection));
}

void Remote::use(Connection connection) {
    transport_ = connection.transport;
    metadata_.epoch = std::max(metadata_.epoch, connection.epoch);
    attach(std::move(connection.channel));
}

void Remote::on_broken(const Error& error) { lose_connection(error); }

void Remote::lose_connection(const Error& error) {
    const Error named = about_peer(error);
    ledger_.lose(named, [this](std::uint64_t flush) { return operations_.contains(flush); });
    dialer_.stop();
    detach();
    windows_.close_all();
    end_all(named);
    reads_in_flight_.clear();
    read_bytes_in_flight_ = 0;
    writing_.reset();
    flights_.clear();
}

void Remote::close(const Error& error) {
    end_all(error);
    lose_connection(error);
    closed_ = error;
    unlink();
    dialer_.unlink();
}

void Remote::post(const std::shared_ptr<Operation>& operation) {
    Operation& posted = *operation;
    posted.id = ++last_id_;
    posted.epoch = metadata_.epoch;
    posted.carrier = this;
    operations_.emplace_hint(operations_.end(), posted.id, operation);
    Result<> valid = closed_ ? std::unexpected(*closed_) : validate(posted);
    if (valid) valid = prepare_for_devices(posted);
    if (!valid) {
        end(posted, std::move(valid));
        return;
    }
    posted.deadline.start(driver_.loop(), later(posted.telemetry.posted, posted.options.timeout), [this, &posted] {
        end(posted, fail(Errc::timed_out, "peer \"{}\": {} after {:.3g} s, with {} of {} bytes moved",
                         printable(metadata_.name), channel_ ? "timed out" : "still not connected",
                         seconds(posted.options.timeout), posted.telemetry.bytes, posted.local.bytes()));
    });
    connect();
    switch (posted.kind) {
        case Operation::Kind::read: reads_.emplace_hint(reads_.end(), posted.id, &posted); break;
        case Operation::Kind::write: writes_.emplace_hint(writes_.end(), posted.id, &posted); break;
        case Operation::Kind::flush:
            posted.telemetry.started = posted.telemetry.posted;
            posted.all_sent = true;
            add_flush(posted.id);
    }
    driver_.posted(*this);
}

void Remote::end(Operation& operation, Result<> result) {
    if (operation.carrier == nullptr) return;
    shares_.finish_copies();
    operation.carrier = nullptr;
    const auto keep_alive = operations_.extract(operation.id);
    reads_.erase(operation.id);
    writes_.erase(operation.id);
    operation.deadline.stop();
    if (writing_.get() == &operation) {
        if (writer_.holds_payload()) writer_.abandon_payload();
        writing_.reset();
    }
    if (!reads_in_flight_.empty() && reads_in_flight_.front().operation.get() == &operation) abandon_incoming();
    if (operation.on_device) end_on_devices(operation, result.has_value());

    // Sent only now, so that "notified" and "done" always agree, whenever a cancel comes.
    if (const auto& message = operation.options.notification; message && result) {
        writer_.add_message(operation.kind == Operation::Kind::write ? operation.epoch : wire::never_fenced, *message);
        ledger_.count();
    }
    if (channel_ && operation.telemetry.path.empty()) {
        operation.telemetry.transport = transport_->name();
        operation.telemetry.path = channel_->path();
    }
    operation.telemetry.ended = Clock::now();
    operation.result = std::move(result);
    operation.ended.store(true, std::memory_order_release);
    driver_.announce();
    if (operation.options.on_end) {
        driver_.defer([ended = keep_alive.mapped()] {
            std::exchange(ended->options.on_end, nullptr)(ended->result, ended->telemetry);
        });
    }
}

void Remote::end_all(const Error& error) {
    while (!operations_.empty()) end(*operations_.begin()->second, std::unexpected(error));
}

Error Remote::about_peer(const Error& error) const {
    return fail(error.code, "peer \"{}\": {}", printable(metadata_.name), error.message).error();
}

}  // namespace baton::transfer
