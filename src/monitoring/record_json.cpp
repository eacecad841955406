#include "monitoring/record_json.hpp"

#include <boost/json/array.hpp>

namespace baton::monitoring {
namespace {

namespace json = boost::json;

json::value or_null(std::string_view text) { return text.empty() ? json::value() : json::value(text); }

/// Turns a record's times into Unix time.
struct Calendar {
    const Record& record;

    [[nodiscard]] json::value here(std::optional<double> time) const {
        return time ? json::value(record.arrived_unix + *time) : json::value();
    }
    [[nodiscard]] json::value on_worker(double time) const {
        return record.first_token ? here(record.from_worker(time)) : json::value();
    }
};

json::object timings(const Record& record) {
    const Calendar time{record};
    json::object times;
    times["server_arrival_time"] = time.here(0);
    times["arrival_time"] = time.here(record.prepared);
    times["end_time"] = time.here(record.outcome ? std::optional(record.ended) : std::nullopt);
    if (record.offers) {
        times["first_offer_time"] = time.here(record.offers->first);
        times["last_offer_time"] = time.here(record.offers->last);
        times["kv_cache_size"] = record.offers->bytes;
        return times;
    }
    const generation::Phases& phases = record.start.phases;
    times["first_scheduled_time"] = time.on_worker(phases.admitted);
    if (!phases.chunks.empty()) {
        times["kv_cache_size"] = record.start.transferred_bytes;
        times["kv_cache_transfer_start"] = time.on_worker(phases.chunks.front().began);
        times["kv_cache_transfer_end"] = time.on_worker(phases.chunks.back().ended);
    }
    times["prompt_ready_time"] = time.on_worker(phases.prompt_present);
    times["first_token_time"] = time.on_worker(phases.first_token);
    times["server_first_token_time"] = time.here(record.first_token);
    times["last_token_time"] = time.here(record.last_token);
    return times;
}

void add_answer(const Record& record, json::object& object) {
    const Calendar time{record};
    const generation::Started& start = record.start;
    object["cached_tokens"] = start.cached_tokens;
    object["completion_tokens"] = record.completion_tokens;
    object["longest_gap_seconds"] = record.longest_gap;
    object["decode_worker"] = or_null(start.decode_worker);
    object["prefill_worker"] = or_null(start.phases.prefill_worker);
    object["backend"] = or_null(start.backend);
    object["transport"] = or_null(start.transport);
    object["transfer_seconds"] = start.phases.transfer_seconds;
    object["fallback"] = or_null(start.fallback);

    json::array& chunks = object["chunks"].emplace_array();
    for (const auto& chunk : start.phases.chunks) {
        json::object& item = chunks.emplace_back(nullptr).emplace_object();
        item["tokens"] = chunk.tokens;
        item["bytes"] = chunk.bytes;
        item["offered_time"] = time.on_worker(chunk.offered);
        item["transfer_start"] = time.on_worker(chunk.began);
        item["transfer_end"] = time.on_worker(chunk.ended);
    }
    json::array& moves = object["moves"].emplace_array();
    for (const Move& move : record.moves) {
        json::object& item = moves.emplace_back(nullptr).emplace_object();
        item["time"] = time.here(move.time);
        item["decode_worker"] = move.decode_worker;
        item["reason"] = move.reason;
    }
}

}  // namespace

json::object to_json(const Record& record, Time now) {
    json::object object;
    object["request_id"] = record.id;
    object["serial"] = record.serial;
    object["outcome"] = or_null(record.outcome ? to_string(*record.outcome) : "");
    object["error"] = or_null(record.error);
    json::object& phases = object["phases"].emplace_object();
    for (const Phase& phase : record.phases(now)) phases[phase.name] = phase.seconds;
    object["perf_metrics"].emplace_object()["timing_metrics"] = timings(record);
    object["prompt_tokens"] = record.prompt_tokens;
    object["transferred_tokens"] = record.offers ? record.offers->tokens : record.start.transferred_tokens;
    if (!record.offers) add_answer(record, object);
    return object;
}

}  // namespace baton::monitoring
