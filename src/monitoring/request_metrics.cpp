#include "monitoring/request_metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <map>

namespace baton::monitoring {

using prometheus::Counter;
using prometheus::Histogram;

struct RequestMetrics::Series {
    prometheus::Registry registry;

    Counter& counter(const char* name, const char* help, const prometheus::Labels& labels = {}) {
        return prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add(labels);
    }

    /// One scale serves all, from a chunk in shared memory to a long answer on a processor.
    Histogram& histogram(const char* name, const char* help) {
        const Histogram::BucketBoundaries bounds{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.015, 0.025,
                                                 0.035,  0.05,    0.075,  0.1,   0.15,   0.25,  0.5,  1,     2.5,
                                                 5,      10,      25,     50,    100,    250,   500};
        return prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add({}, bounds);
    }

    std::map<Outcome, Counter*> requests;
    Counter& prompt_tokens = counter("baton_prompt_tokens_total", "Tokens of the prompts that have been read.");
    Counter& cached_tokens = counter("baton_cached_tokens_total", "Prompt tokens that the decode worker had cached.");
    Counter& generated_tokens = counter("baton_generated_tokens_total", "Tokens of answers.");
    Counter& handoffs = counter("baton_handoffs_total", "Prompts whose KV cache passed between workers.");
    Counter& handoff_tokens = counter("baton_handoff_tokens_total", "Tokens whose KV cache passed between workers.");
    Counter& handoff_bytes = counter("baton_handoff_bytes_total", "Bytes of KV cache that passed between workers.");
    Counter& fallbacks = counter("baton_fallbacks_total", "Hand-offs that were given up.");
    Counter& failovers = counter("baton_failovers_total", "Times that a request moved to another decode worker.");

    Histogram& duration = histogram("baton_request_duration_seconds", "From arrival to end, of completed requests.");
    Histogram& first_token = histogram("baton_time_to_first_token_seconds", "From arrival to the first token.");
    Histogram& gap = histogram("baton_token_gap_seconds", "Between two tokens of one answer.");
    Histogram& prepare = histogram("baton_prepare_seconds", "From arrival until a request is parsed and tokenised.");
    Histogram& routing = histogram("baton_routing_seconds", "Time to the first token not spent on its decode worker.");
    Histogram& queue = histogram("baton_queue_seconds", "From reaching the decode worker to being admitted there.");
    Histogram& prompt = histogram("baton_prompt_seconds", "From admission until the decode worker has the prompt.");
    Histogram& transfer = histogram("baton_handoff_transfer_seconds", "Time that a hand-off's chunks were in transit.");
};

RequestMetrics::RequestMetrics() : series_(std::make_unique<Series>()) {
    for (const Outcome outcome : all_outcomes) {
        series_->requests[outcome] = &series_->counter("baton_requests_total", "Requests that have ended.",
                                                       {{"outcome", std::string(to_string(outcome))}});
    }
}

RequestMetrics::~RequestMetrics() = default;

void RequestMetrics::count_start(const Record& record) {
    const generation::Started& start = record.start;
    series_->prompt_tokens.Increment(record.prompt_tokens);
    series_->cached_tokens.Increment(start.cached_tokens);
    series_->first_token.Observe(*record.first_token);
    series_->prepare.Observe(*record.prepared);
    series_->routing.Observe(record.from_worker(0) - *record.prepared);
    series_->queue.Observe(start.phases.admitted);
    series_->prompt.Observe(start.phases.prompt_present - start.phases.admitted);
    if (!start.fallback.empty()) series_->fallbacks.Increment();
    if (!start.remote_prefill) return;
    series_->handoffs.Increment();
    count_offer(start.transferred_tokens, start.transferred_bytes);
    series_->transfer.Observe(start.phases.transfer_seconds);
}

void RequestMetrics::count_end(const Record& record) {
    series_->requests.at(*record.outcome)->Increment();
    if (record.outcome != Outcome::completed) return;
    series_->duration.Observe(record.ended);
    if (!record.offers) return;
    series_->handoffs.Increment();
    series_->prompt_tokens.Increment(record.prompt_tokens);
    series_->prompt.Observe(*record.offers->last);
}

void RequestMetrics::count_offer(std::uint32_t tokens, std::uint64_t bytes) {
    series_->handoff_tokens.Increment(tokens);
    series_->handoff_bytes.Increment(static_cast<double>(bytes));
}

void RequestMetrics::count_move() { series_->failovers.Increment(); }

void RequestMetrics::count_token(std::optional<double> gap) {
    series_->generated_tokens.Increment();
    if (gap) series_->gap.Observe(*gap);
}

std::vector<std::pair<std::string_view, double>> RequestMetrics::totals() const {
    return {{"completed", series_->requests.at(Outcome::completed)->Value()},
            {"failed", series_->requests.at(Outcome::failed)->Value()},
            {"prompt_tokens", series_->prompt_tokens.Value()},
            {"cached_tokens", series_->cached_tokens.Value()},
            {"generated_tokens", series_->generated_tokens.Value()},
            {"handoffs", series_->handoffs.Value()},
            {"handoff_bytes", series_->handoff_bytes.Value()},
            {"fallbacks", series_->fallbacks.Value()},
            {"failovers", series_->failovers.Value()}};
}

std::vector<prometheus::MetricFamily> RequestMetrics::collect() const { return series_->registry.Collect(); }

}  // namespace baton::monitoring
