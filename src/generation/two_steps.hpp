#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "generation/generator.hpp"

namespace baton::generation {

/// A prompt that one worker has read, for another to answer.
struct Context {
    std::uint64_t id = 0;
    std::string state;  ///< ASCII, and opaque to whoever carries it.
};

/// Lets an outside proxy have a prompt read on one worker and answered on another. I/O thread only. As with a
/// Generator, nothing is called back from inside a call, or after its ticket is destroyed.
class TwoSteps {
public:
    virtual ~TwoSteps() = default;

    /// Once `done` has had a context, it is kept until it is collected or expires, whatever becomes of the ticket.
    virtual Ticket read_context(Request request, std::function<void(Result<Context>)> done) = 0;

    /// A state that is not good for this request is an Error with Errc::invalid_argument, as the only event.
    virtual Ticket generate_from(const std::string& state, Request request, Sink sink) = 0;
};

}  // namespace baton::generation
