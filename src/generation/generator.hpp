#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "generation/event.hpp"
#include "generation/request.hpp"

namespace baton::generation {

/// Keeps a generation going. Destroying it, even from inside the sink, stops the work, and the sink is not called
/// again. It must not outlive its generator.
class [[nodiscard]] Ticket {
public:
    Ticket() = default;
    explicit Ticket(std::function<void()> cancel, std::function<void(std::uint32_t)> stop_choice = {})
        : cancel_(std::move(cancel)), stop_choice_(std::move(stop_choice)) {}
    Ticket(Ticket&& other) noexcept
        : cancel_(std::exchange(other.cancel_, nullptr)), stop_choice_(std::exchange(other.stop_choice_, nullptr)) {}
    Ticket& operator=(Ticket&& other) noexcept {
        Ticket taken(std::move(other));
        std::swap(cancel_, taken.cancel_);
        std::swap(stop_choice_, taken.stop_choice_);
        return *this;
    }
    ~Ticket() {
        if (cancel_) cancel_();
    }

    /// Stops a choice that has had a token, as when its text meets a stop string. Tokens of it that were on their way
    /// still come. A caller that uses this must count the choices that are over, and destroy the ticket when all are,
    /// since there may then be no last event. It may be called from inside the sink.
    void stop_choice(std::uint32_t choice) const {
        if (stop_choice_) stop_choice_(choice);
    }

private:
    std::function<void()> cancel_;
    std::function<void(std::uint32_t)> stop_choice_;
};

using Sink = std::function<void(Event)>;

/// Tokens in, token events out. Workers and routers both implement it. I/O thread only.
class Generator {
public:
    virtual ~Generator() = default;

    /// Calls `sink` on the I/O thread for each event, never from inside this call. A full queue is an Error with
    /// Errc::would_block, which is the only event and comes at once. Having no worker is one with Errc::unavailable.
    virtual Ticket generate(Request request, Sink sink) = 0;
};

}  // namespace baton::generation
