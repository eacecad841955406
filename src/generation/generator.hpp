#pragma once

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
    explicit Ticket(std::function<void()> cancel) : cancel_(std::move(cancel)) {}
    Ticket(Ticket&& other) noexcept : cancel_(std::exchange(other.cancel_, nullptr)) {}
    Ticket& operator=(Ticket&& other) noexcept {
        Ticket taken(std::move(other));
        std::swap(cancel_, taken.cancel_);
        return *this;
    }
    ~Ticket() {
        if (cancel_) cancel_();
    }

private:
    std::function<void()> cancel_;
};

using Sink = std::function<void(Event)>;

/// Tokens in, token events out. Workers and routers both implement it. I/O thread only.
class Generator {
public:
    virtual ~Generator() = default;

    /// Calls `sink` on the I/O thread for each event, never from inside this call. A full queue is an Error with
    /// Errc::would_block, and having no worker one with Errc::unavailable.
    virtual Ticket generate(Request request, Sink sink) = 0;
};

}  // namespace baton::generation
