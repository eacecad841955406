#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "generation/observer.hpp"

namespace baton::monitoring {

using generation::Outcome;

inline constexpr Outcome all_outcomes[] = {Outcome::completed, Outcome::cancelled, Outcome::invalid,
                                           Outcome::overloaded, Outcome::failed};

std::string_view to_string(Outcome outcome);

/// A stream's change of decode worker.
struct Move {
    double time = 0;
    std::string decode_worker;
    std::string reason;
};

struct Phase {
    std::string_view name;
    double seconds = 0;
};

/// What one process has seen of one prompt. It holds no text or token of it. Times are seconds since `arrived`.
struct Record {
    std::uint64_t serial = 0;  ///< Clients may repeat an id, and the prompts of one request share theirs.
    std::string id;
    Time arrived;
    double arrived_unix = 0;

    std::optional<double> prepared;     ///< When it was passed to a generator.
    std::optional<double> first_token;  ///< When it came here.
    std::optional<double> last_token;
    double ended = 0;
    std::optional<Outcome> outcome;
    std::string error;

    std::uint32_t prompt_tokens = 0;
    std::uint64_t completion_tokens = 0;
    double longest_gap = 0;
    generation::Started start;  ///< Without scores.
    std::vector<Move> moves;

    /// What a prefill worker has instead of tokens and a start.
    struct Offers {
        std::uint32_t tokens = 0;
        std::uint64_t bytes = 0;
        std::optional<double> first;
        std::optional<double> last;  ///< Of the last position that was asked for.
    };
    std::optional<Offers> offers;

    /// One of the times in `start`, as a time of this record. They are counted back from the first token, which both
    /// sides saw, so no two clocks are compared.
    [[nodiscard]] double from_worker(double time) const;

    /// They follow one another, from its arrival to its end, or to `now` if it goes on.
    [[nodiscard]] std::vector<Phase> phases(Time now) const;

    /// One line for the log, once it has ended.
    [[nodiscard]] std::string summary() const;
};

}  // namespace baton::monitoring
