#include "monitoring/scrape.hpp"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

namespace baton::monitoring {
namespace {

using cluster::Description;
using cluster::Role;
using cluster::State;

class Gauges {
public:
    void add(const std::string& name, const char* help, double amount, const prometheus::Labels& labels = {}) {
        prometheus::BuildGauge().Name(name).Help(help).Register(registry_).Add(labels).Increment(amount);
    }
    [[nodiscard]] auto collect() const { return registry_.Collect(); }

private:
    prometheus::Registry registry_;
};

void add_load(Gauges& gauges, Node node, const Description& worker) {
    const auto add = [&](const std::string& name, const char* help, std::uint64_t value) {
        if (node == Node::worker) return gauges.add("baton_" + name, help, static_cast<double>(value));
        gauges.add("baton_worker_" + name, help, static_cast<double>(value),
                   {{"worker", worker.id}, {"role", std::string(to_string(worker.role))}});
    };
    add("requests_waiting", "Requests that a worker has yet to admit.", worker.load.waiting_requests);
    add("requests_active", "Requests on a worker, admitted or waiting.", worker.load.active_requests);
    add("kv_tokens", "The size of a worker's KV cache.", worker.capacity.kv_tokens);
    add("kv_tokens_in_use", "KV cache held by requests or leases.", worker.load.kv_tokens_in_use);
    add("kv_tokens_cached", "Tokens in a worker's prefix cache.", worker.load.kv_tokens_cached);
}

void add_census(Gauges& gauges, const cluster::ClusterView& cluster) {
    const auto count = [&](Role role, State state, double workers) {
        gauges.add("baton_workers", "Workers that a router sees, or a worker itself.", workers,
                   {{"role", std::string(to_string(role))}, {"state", std::string(to_string(state))}});
    };
    // An alert on a count of 0 needs the series to be there.
    for (const Role role : {Role::prefill, Role::decode, Role::both}) {
        for (const State state : {State::serving, State::draining, State::stuck}) count(role, state, 0);
    }
    for (const Description* worker : cluster.workers) count(worker->role, worker->state, 1);
}

}  // namespace

std::vector<Link> current_links(Node node, const Recorder& recorder, const cluster::ClusterView& cluster) {
    std::vector<Link> links = recorder.links().recent(Clock::now());
    if (node == Node::worker) return links;
    const auto has_left = [&](const std::string& id) {
        return !std::ranges::contains(cluster.workers, id, &Description::id);
    };
    std::erase_if(links,
                  [&](const Link& link) { return has_left(link.prefill_worker) || has_left(link.decode_worker); });
    return links;
}

std::string scrape(Node node, const Recorder& recorder, const cluster::ClusterView& cluster) {
    Gauges gauges;
    gauges.add("baton_build_info", "Always 1.", 1, {{"version", BATON_VERSION}});
    gauges.add("baton_ready", "1 while /health answers 200.",
               cluster.is_ready && cluster.state == State::serving ? 1 : 0);
    gauges.add("baton_requests_open", "Requests that have been tokenised and have not ended.",
               static_cast<double>(recorder.open().size()));
    add_census(gauges, cluster);
    for (const Description* worker : cluster.workers) add_load(gauges, node, *worker);
    for (const Link& link : current_links(node, recorder, cluster)) {
        gauges.add("baton_link_bytes_per_second", "The speed of the last hand-off between two workers.",
                   link.bytes_per_second,
                   {{"prefill_worker", link.prefill_worker}, {"decode_worker", link.decode_worker}});
    }
    auto families = recorder.metrics().collect();
    families.append_range(gauges.collect());
    return prometheus::TextSerializer().Serialize(families);
}

}  // namespace baton::monitoring
