#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "scheduling/forecast.hpp"

namespace baton::scheduling {

enum class Routing : std::uint8_t {
    round_robin,
    load,    ///< The fewest requests.
    prefix,  ///< The earliest predicted finish, given each worker's cached prefix and queue.
};

enum class LocalPrefill : std::uint8_t {
    automatic,  ///< Whenever that is predicted to be sooner.
    never,      ///< Only if there is no prefill worker, or it fails.
    always,
};

struct PlacementOverrides {
    std::optional<Routing> prefill_routing;
    /// With LocalPrefill::automatic, the most uncached tokens that a decode worker reads itself, whatever is predicted.
    std::optional<std::uint32_t> local_tokens;
};

using WorkerId = std::uint64_t;

struct Route {
    WorkerId decode = 0;
    std::optional<WorkerId> prefill;
    std::optional<WorkerId> spare;  ///< For when `prefill` fails.
};

/// Chooses the workers for each request, from what it has sent them and what they report. No I/O; one thread.
class Placement {
public:
    Placement(Routing routing, LocalPrefill local_prefill, PlacementOverrides overrides = {})
        : routing_(routing), local_prefill_(local_prefill), overrides_(overrides) {}

    void add_worker(WorkerId id, bool decodes, const Capacity& capacity, const Speed& speed);
    void remove_worker(WorkerId id);
    /// A worker that is not open gets no new request.
    void set_open(WorkerId id, bool open);
    void set_speed(WorkerId id, const Speed& speed);
    /// For a worker that other routers use too: its requests in all. 0 for any other.
    void set_shared_load(WorkerId id, std::uint32_t active_requests);
    [[nodiscard]] bool decodes_any(WorkerId id) const;
    /// How fast `decode` has lately pulled from `prefill`; 0 if it could not.
    void set_link(WorkerId decode, WorkerId prefill, double bytes_per_second, Time now);

    /// The request counts against its workers until ended(). It fails as Generator::generate does.
    Result<Route> place(RequestId id, const generation::Request& request, Time now);
    /// Its prompt has been read.
    void started(RequestId id);
    /// `answer` is the tokens of its first choice.
    void ended(RequestId id, std::span<const Token> answer = {});

private:
    struct Link {
        double bytes_per_second = 0;
        Time measured;
    };
    struct Worker {
        Forecast forecast;
        std::unordered_map<WorkerId, Link> links;
        std::uint64_t last_turn = 0;
        std::uint32_t requests = 0;  ///< These two count what it decodes.
        std::size_t image_bytes = 0;
        bool open = true;

        [[nodiscard]] Result<> check_room(const generation::Request& request) const {
            return forecast.capacity().check_holds(requests + 1, image_bytes + bytes_of(request.images));
        }
    };
    using Workers = std::map<WorkerId, Worker>;
    struct Placed {
        Route route;
        std::string scope;
        std::vector<Token> prompt;
        std::uint32_t prompt_tokens = 0;  ///< With any that are read together with it.
        std::uint32_t streams = 0;        ///< Its choices that can run at once.
        std::size_t image_bytes = 0;
        bool streaming = false;
    };
    struct Choice {
        Workers::iterator worker;
        Range unread;
        double cost = 0;  ///< Seconds of waiting, this request's and what it causes others.
    };

    template <class Cost>
    std::optional<Choice> choose(Workers& workers, const generation::Request& request, Time now, Cost cost,
                                 std::optional<WorkerId> except = {});
    Result<Route> place_prompt(RequestId id, const generation::Request& request, Time now);
    /// Nothing if the decode worker had better read the prompt itself.
    std::optional<Choice> choose_prefill(const Choice& decode, const generation::Request& request, Time now,
                                         std::optional<WorkerId> except = {});
    static double local_cost(const Choice& choice, Time now);
    /// Nothing if the two have not worked together lately.
    [[nodiscard]] static std::optional<double> link_seconds(const Worker& decode, WorkerId prefill, Range range,
                                                            Time now);
    void finish_reading(RequestId id, const Route& route);
    Worker* find(WorkerId id);

    Routing routing_;
    LocalPrefill local_prefill_;
    PlacementOverrides overrides_;
    Workers decoders_;
    Workers prefillers_;
    std::unordered_map<RequestId, Placed> placed_;
    std::uint64_t turns_ = 0;
};

}  // namespace baton::scheduling
