#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>
#include <vector>

#include "generation/event.hpp"

namespace baton::scheduling {

/// What the client has had of a request, so that another worker can go on from exactly there.
class Progress {
public:
    explicit Progress(generation::Request request);

    /// Notes an event of the worker that has the request now. False if the client is not to get it.
    bool take(const generation::Event& event);

    /// The client wants no more of this choice.
    void stop(std::uint32_t choice);

    /// What to ask the next worker for. Some choice must be unfinished.
    [[nodiscard]] generation::Request rest() const;

    [[nodiscard]] const generation::Request& request() const { return request_; }
    [[nodiscard]] std::span<const generation::Token> first_choice() const { return choices_.front().tokens; }

private:
    struct Choice {
        std::vector<generation::Token> tokens;
        bool is_over = false;
    };

    /// A router looks here for every token, so the usual lone choice costs no further trip to memory.
    boost::container::small_vector<Choice, 1> choices_;
    bool has_started_ = false;
    generation::Request request_;
};

}  // namespace baton::scheduling
