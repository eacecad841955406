#include "baton/transfer.hpp"

#include "transfer/engine.hpp"

namespace baton {

using transfer::Driver;

Transfer::Transfer(std::shared_ptr<transfer::Engine> engine, std::shared_ptr<transfer::Operation> operation)
    : engine_(std::move(engine)), operation_(std::move(operation)) {}

Transfer& Transfer::operator=(Transfer&& other) noexcept {
    Transfer taken(std::move(other));
    std::swap(engine_, taken.engine_);
    std::swap(operation_, taken.operation_);
    return *this;
}

Transfer::~Transfer() {
    if (operation_) cancel();
}

std::optional<Result<>> Transfer::poll() {
    if (!operation_->ended) engine_->driver().poll();
    if (!operation_->ended) return std::nullopt;
    return operation_->result;
}

Result<> Transfer::wait() {
    auto result = wait_for(std::chrono::nanoseconds::max());
    check(result.has_value(), "every transfer ends");
    return std::move(*result);
}

std::optional<Result<>> Transfer::wait_for(std::chrono::nanoseconds limit) {
    const auto ended = [this] { return operation_->ended.load(); };
    if (!engine_->driver().wait(ended, later(Clock::now(), limit))) return std::nullopt;
    return operation_->result;
}

void Transfer::cancel() {
    if (operation_->ended) return;
    const Driver::Guard guard(engine_->driver());
    if (transfer::Remote* carrier = operation_->carrier) {
        carrier->end(*operation_, fail(Errc::cancelled, "the transfer was cancelled"));
    }
}

void Transfer::detach() && { operation_.reset(); }

Telemetry Transfer::telemetry() const {
    const Driver::Guard guard(engine_->driver());
    return operation_->telemetry;
}

}  // namespace baton
