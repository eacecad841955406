#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/clock.hpp"
#include "generation/generator.hpp"

namespace baton::generation {

/// How a request ended.
enum class Outcome : std::uint8_t {
    completed,
    cancelled,   ///< Whoever asked went away.
    invalid,     ///< It would be refused again.
    overloaded,  ///< A queue was full.
    failed,
};

using Generate = std::function<Ticket(Request, Sink)>;

/// Is shown every request that a process gets. I/O thread only.
class Observer {
public:
    virtual ~Observer() = default;

    /// Calls `generate` at once, and passes on all that goes either way. The process got the request at `arrived`.
    virtual Ticket observe(Time arrived, Request request, Sink sink, const Generate& generate) = 0;

    /// A request that ended before it reached a generator.
    virtual void note_unserved(std::string id, Time arrived, Outcome outcome) = 0;
};

/// Shows an observer the requests of another generator. Its tickets may outlive it.
class Observed final : public Generator {
public:
    Observed(Observer& observer, Time arrived, Generator& inner)
        : observer_(observer), arrived_(arrived), inner_(inner) {}

    Ticket generate(Request request, Sink sink) override {
        return observer_.observe(arrived_, std::move(request), std::move(sink),
                                 std::bind_front(&Generator::generate, &inner_));
    }

private:
    Observer& observer_;
    Time arrived_;
    Generator& inner_;
};

}  // namespace baton::generation
