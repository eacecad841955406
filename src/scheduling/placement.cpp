#include "scheduling/placement.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.hpp"

namespace baton::scheduling {
namespace {

using namespace std::chrono_literals;

/// An answer's length is not known, and max_tokens is often just the limit.
constexpr std::uint32_t expected_answer_tokens = 128;

/// Computing what another worker has cached also delays requests yet to come, so it counts this many times over.
constexpr double recompute_weight = 8;

/// Enough weight on a worker's recent work to spread prefixes that everyone shares, and too little to split a chat.
constexpr double fairness_weight = 0.02;

/// A link that was slow is not used, and so not measured. After this long it gets another chance.
constexpr Duration link_memory = 5min;
constexpr Duration failure_memory = 1min;
constexpr double failed_link_seconds = 1e6;

/// Even an idle decode worker leaves a prompt to a prefill worker that is nearly as quick, to stay free for streams.
constexpr double least_owed = 0.15;

/// The time that an image takes is not known, and streams stand still for all of it. So only a failed link is worse.
constexpr double local_image_seconds = failed_link_seconds / 2;

/// For asking, and for the last chunk's round trip.
constexpr double hand_off_seconds = 0.002;

std::span<const Token> all_but_last(std::span<const Token> tokens) { return tokens.first(tokens.size() - 1); }

}  // namespace

void Placement::add_worker(WorkerId id, bool decodes, const Capacity& capacity, const Speed& speed) {
    (decodes ? decoders_ : prefillers_).emplace(id, Worker{Forecast(capacity, speed)});
}

void Placement::remove_worker(WorkerId id) {
    decoders_.erase(id);
    if (prefillers_.erase(id) == 0) return;
    for (auto& [other, worker] : decoders_) worker.links.erase(id);
}

Placement::Worker* Placement::find(WorkerId id) {
    for (Workers* workers : {&decoders_, &prefillers_}) {
        if (const auto found = workers->find(id); found != workers->end()) return &found->second;
    }
    return nullptr;
}

void Placement::set_speed(WorkerId id, const Speed& speed) {
    if (Worker* worker = find(id)) worker->forecast.set_speed(speed);
}

void Placement::set_open(WorkerId id, bool open) {
    if (Worker* worker = find(id)) worker->open = open;
}

void Placement::set_shared_load(WorkerId id, std::uint32_t active_requests) {
    if (Worker* worker = find(id)) worker->forecast.set_shared_load(active_requests, decoders_.contains(id));
}

bool Placement::decodes_any(WorkerId id) const {
    const auto found = decoders_.find(id);
    return found != decoders_.end() && found->second.requests > 0;
}

void Placement::set_link(WorkerId decode, WorkerId prefill, double bytes_per_second, Time now) {
    Worker* worker = find(decode);
    if (worker != nullptr && prefillers_.contains(prefill)) worker->links[prefill] = {bytes_per_second, now};
}

std::optional<double> Placement::link_seconds(const Worker& decode, WorkerId prefill, Range range, Time now) {
    const auto found = decode.links.find(prefill);
    if (found == decode.links.end()) return std::nullopt;
    const Link& link = found->second;
    const bool failed = link.bytes_per_second <= 0;
    if (now - link.measured > (failed ? failure_memory : link_memory)) return std::nullopt;
    if (failed) return failed_link_seconds;
    return static_cast<double>(decode.forecast.capacity().bytes_to_send(range.size())) / link.bytes_per_second;
}

template <class Cost>
std::optional<Placement::Choice> Placement::choose(Workers& workers, const generation::Request& request, Time now,
                                                   Cost cost, std::optional<WorkerId> except) {
    const std::size_t length = request.prompt.size() + (&workers == &decoders_ ? request.max_tokens : 0);
    const Routing routing = &workers == &decoders_ ? routing_ : overrides_.prefill_routing.value_or(routing_);
    std::optional<Choice> best;
    std::pair<double, std::uint64_t> best_rank;
    for (auto worker = workers.begin(); worker != workers.end(); ++worker) {
        if (!worker->second.open || worker->first == except) continue;
        Forecast& forecast = worker->second.forecast;
        if (length > forecast.capacity().context_tokens || !worker->second.check_room(request)) continue;
        forecast.advance(now);
        Choice choice{worker, forecast.unread(request.cache_scope, all_but_last(request.prompt))};
        if (request.score_prompt) choice.unread.begin = 0;
        choice.cost = cost(choice);
        std::pair<double, std::uint64_t> rank{0, worker->second.last_turn};
        if (routing == Routing::load) rank.first = static_cast<double>(forecast.requests());
        if (routing == Routing::prefix) {
            rank.first = choice.cost + (recompute_weight - 1) * forecast.effort(choice.unread) +
                         fairness_weight * forecast.recent_effort();
        }
        if (!best || rank < best_rank) {
            best = choice;
            best_rank = rank;
        }
    }
    return best;
}

double Placement::local_cost(const Choice& choice, Time now) {
    const auto reading = choice.worker->second.forecast.predict_reading(choice.unread, now);
    return reading.wait + reading.own + reading.imposed;
}

std::optional<Placement::Choice> Placement::choose_prefill(const Choice& decode, const generation::Request& request,
                                                           Time now, std::optional<WorkerId> except) {
    const Worker& decoder = decode.worker->second;
    const auto cost = [&](const Choice& choice) {
        const auto reading = choice.worker->second.forecast.predict_reading(choice.unread, now);
        const auto sending = link_seconds(decoder, choice.worker->first, decode.unread, now);
        // An untried pair gets the benefit of the doubt, or one slow step could keep it untried for ever.
        const double own =
            sending ? std::max(reading.own, *sending) : std::min(reading.own, decoder.forecast.effort(choice.unread));
        return hand_off_seconds + reading.wait + own + reading.imposed;
    };
    const auto prefill = choose(prefillers_, request, now, cost, except);
    if (!prefill || local_prefill_ != LocalPrefill::automatic) return prefill;

    // The decode worker's time is also owed to the streams that will begin while it reads.
    const double owed = std::min(1.0, least_owed + 2 * decoder.forecast.answering_share());
    const double local = local_cost(decode, now) + owed * decoder.forecast.effort(decode.unread);
    const bool reads_image = !request.images.empty() && request.images.back().tiles.back().end > decode.unread.begin;
    const bool is_sooner = (reads_image ? local_image_seconds : local) < prefill->cost;
    // The last token of a prompt is never in `unread`.
    if (overrides_.local_tokens ? decode.unread.size() < *overrides_.local_tokens : is_sooner) return std::nullopt;
    return prefill;
}

Result<Route> Placement::place(RequestId id, const generation::Request& request, Time now) {
    if (request.begun.size() != 1) return place_prompt(id, request, now);
    // A lone choice is read together with its prompt.
    generation::Request whole = request;
    whole.prompt.append_range(request.begun.front().tokens);
    whole.max_tokens -= request.begun.front().tokens.size();
    BATON_LET(route, place_prompt(id, whole, now));
    placed_.at(id).prompt = request.prompt;
    return route;
}

Result<Route> Placement::place_prompt(RequestId id, const generation::Request& request, Time now) {
    const auto prompt_tokens = static_cast<std::uint32_t>(request.prompt.size());
    const std::uint32_t answer_tokens = std::min(request.max_tokens, expected_answer_tokens);
    const bool may_hand_off = local_prefill_ != LocalPrefill::always && !request.score_prompt &&
                              std::ranges::any_of(prefillers_ | std::views::values, &Worker::open);

    auto decode = choose(decoders_, request, now, [&](const Choice& choice) {
        const Forecast& forecast = choice.worker->second.forecast;
        return request.choices * forecast.predict_answer(prompt_tokens, answer_tokens) +
               (may_hand_off ? forecast.effort(choice.unread) : local_cost(choice, now));
    });
    if (!decode) {
        for (const auto& [other, worker] : decoders_) {
            if (worker.open) BATON_TRY(worker.check_room(request));
        }
        return fail(Errc::unavailable, "no decode worker is up");
    }
    Worker& decoder = decode->worker->second;

    if (may_hand_off) decode->unread = decoder.forecast.unfetched(request.cache_scope, all_but_last(request.prompt));

    const auto prefill =
        may_hand_off && decode->unread.size() > 0 ? choose_prefill(*decode, request, now) : std::nullopt;
    Route route{decode->worker->first};
    if (prefill) {
        route.prefill = prefill->worker->first;
        if (const auto spare = choose_prefill(*decode, request, now, route.prefill)) route.spare = spare->worker->first;
    }

    const Choice& reader = prefill ? *prefill : *decode;
    const double sending = prefill ? link_seconds(decoder, prefill->worker->first, decode->unread, now).value_or(0) : 0;
    reader.worker->second.forecast.add_reading(id, reader.unread, sending < failed_link_seconds ? sending : 0, now);
    const std::uint32_t streams = std::min(request.choices, decoder.forecast.capacity().parallel);
    for (std::uint32_t i = 0; i < streams; ++i) decoder.forecast.add_answer(prompt_tokens, answer_tokens);
    ++decoder.requests;
    decoder.image_bytes += bytes_of(request.images);
    for (Worker* worker : {&decoder, &reader.worker->second}) {
        worker->forecast.remember(request.cache_scope, all_but_last(request.prompt));
        worker->last_turn = ++turns_;
    }
    placed_[id] = {route, request.cache_scope, request.prompt, prompt_tokens, streams, bytes_of(request.images)};
    return route;
}

void Placement::finish_reading(RequestId id, const Route& route) {
    if (Worker* reader = find(route.prefill.value_or(route.decode))) reader->forecast.remove_reading(id);
}

void Placement::started(RequestId id) {
    Placed& placed = placed_.at(id);
    if (std::exchange(placed.streaming, true)) return;
    finish_reading(id, placed.route);
    if (Worker* decoder = find(placed.route.decode)) decoder->forecast.start_streams(placed.streams);
}

void Placement::ended(RequestId id, std::span<const Token> answer) {
    const auto entry = placed_.extract(id);
    if (!entry) return;
    Placed& placed = entry.mapped();
    finish_reading(id, placed.route);
    if (Worker* decoder = find(placed.route.decode)) {
        --decoder->requests;
        decoder->image_bytes -= placed.image_bytes;
        for (std::uint32_t i = 0; i < placed.streams; ++i) {
            decoder->forecast.remove_answer(placed.prompt_tokens, placed.streaming);
        }
        placed.prompt.append_range(answer);
        decoder->forecast.remember(placed.scope, all_but_last(placed.prompt));
    }
}

}  // namespace baton::scheduling
