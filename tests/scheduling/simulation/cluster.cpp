#include "scheduling/simulation/cluster.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <utility>

#include "scheduling/progress.hpp"
#include "scheduling/scheduler.hpp"

namespace baton::simulation {
namespace {

using scheduling::JobId;
using scheduling::Scheduler;
using Command = std::function<void(Scheduler&)>;

constexpr std::chrono::microseconds latency{100};

class Cluster {
public:
    Cluster(const Scenario& setup, const std::vector<Arrival>& arrivals)
        : setup_(setup), arrivals_(arrivals), random_(setup.seed), placement_(setup.routing, setup.local_prefill) {
        while (nodes_.size() < setup.decode_workers + setup.prefill_workers)
            add_node(nodes_.size() < setup.decode_workers);
        requests_.resize(arrivals.size());
        for (std::size_t id = 0; id < arrivals.size(); ++id) at(arrival_time(id), [this, id] { arrive(id); });
    }

    Results run() {
        while (!events_.empty()) {
            const auto event = events_.extract(events_.begin());
            now_ = event.key();
            event.mapped()();
        }
        is_over_ = true;
        Results result;
        for (Request& request : requests_) result.outcomes.push_back(std::move(request.outcome));
        for (const Node& node : nodes_) {
            if (node.dead) continue;
            result.workers.push_back({node.decodes, node.scheduler.load(), node.runner.cells(),
                                      node.runner.prompt_tokens_computed(), node.runner.busy_seconds(),
                                      node.runner.largest_save()});
        }
        return result;
    }

private:
    struct Node final : scheduling::Outputs {
        Node(Cluster& of, std::size_t number, bool is_decoder, const scheduling::Capacity& capacity)
            : cluster(of),
              id(number),
              decodes(is_decoder),
              offers(decodes ? 0 : capacity.offer_bytes()),
              runner(capacity, of.setup_.speed, clock, of.random_()),
              scheduler(capacity, runner, *this, offers, [this] { return clock; }) {}

        void send(std::function<void()> message) {
            cluster.at(clock + latency, [this, message = std::move(message)] {
                if (!dead || !decodes) message();
            });
        }
        void on_event(JobId job, generation::Event event) override {
            send([=, this] { decodes ? cluster.on_event(job, event) : cluster.give_up(job); });
        }
        void start_fetch(JobId job, std::uint64_t fetch, scheduling::Fetch wanted) override {
            send([=, this] { cluster.start_hand_off(job, fetch, wanted); });
        }
        void stop_fetch(JobId job) override {
            send([=, this] { cluster.stop_hand_off(job); });
        }
        void change_source(JobId job) override {
            send([=, this] { cluster.requests_[job].route.prefill = cluster.requests_[job].route.spare; });
        }
        void distrust_source(JobId job) override {
            send([=, this] { cluster.post(*cluster.requests_[job].route.prefill, &Scheduler::wipe); });
        }
        void offer(JobId job, Range range, std::span<const std::byte> bytes) override {
            send([=, this] { cluster.pull(job, range, bytes); });
        }

        Cluster& cluster;
        std::size_t id;
        bool decodes;
        Time clock;
        std::vector<std::byte> offers;
        FakeRunner runner;
        Scheduler scheduler;
        std::vector<Command> commands;
        bool awake = false;
        bool dead = false;
        Time alarm = Time::max();
        Time link_free;
    };
    struct Request {
        scheduling::Route route;
        std::optional<scheduling::Progress> progress;
        JobId hand_off = 0;
        Time last_token;
        std::uint32_t choices_over = 0;
        Outcome outcome;
    };
    struct HandOff {
        std::size_t request;
        std::uint64_t fetch;
        Time last_offer;
    };

    void at(Time when, std::function<void()> action) { events_.emplace(when, std::move(action)); }
    bool happens(double chance) { return chance > 0 && std::bernoulli_distribution(chance)(random_); }
    Time sometime_soon() { return now_ + from_seconds(std::exponential_distribution(1.0)(random_)); }
    [[nodiscard]] Time arrival_time(std::size_t id) const {
        return Time(std::chrono::hours(1)) + from_seconds(arrivals_[id].second);
    }

    void add_node(bool decodes) {
        scheduling::Capacity capacity = setup_.capacity;
        if (!decodes && setup_.prefill_chunk_tokens > 0) capacity.chunk_tokens = setup_.prefill_chunk_tokens;
        Node& node = nodes_.emplace_back(*this, nodes_.size(), decodes, capacity);
        node.scheduler.warm_up().value();
        node.runner.reset_counts();
        placement_.add_worker(node.id, decodes, capacity, node.scheduler.load().speed);
    }

    void post(std::size_t id, Command command) {
        Node& node = nodes_[id];
        node.commands.push_back(std::move(command));
        if (!std::exchange(node.awake, true)) at(std::max(now_, node.clock), [this, &node] { step(node); });
    }

    void step(Node& node) {
        if (node.dead) return;
        node.clock = now_;
        for (const Command& command : std::exchange(node.commands, {})) command(node.scheduler);
        node.awake = node.scheduler.step();
        placement_.set_speed(node.id, node.scheduler.load().speed);
        if (node.awake) {
            at(node.clock, [this, &node] { step(node); });
        } else if (const Time wake = node.scheduler.wake_time();
                   std::exchange(node.alarm, wake) != wake && wake != Time::max()) {
            at(wake, [this, &node] { post(node.id, [](Scheduler&) {}); });
        }
    }

    void arrive(std::size_t id) {
        const Arrival& arrival = arrivals_[id];
        const generation::Request request{.prompt = arrival.prompt,
                                          .max_tokens = arrival.answer_tokens,
                                          .cache_scope = arrival.scope,
                                          .choices = arrival.choices,
                                          .score_prompt = arrival.score_prompt,
                                          .images = arrival.images};
        requests_[id].outcome.choices.resize(arrival.choices);
        requests_[id].progress.emplace(request);
        send_out(id, request);
    }

    void send_out(std::size_t id, const generation::Request& request) {
        const Arrival& arrival = arrivals_[id];
        const auto placed = placement_.place(id, request, now_);
        if (!placed) return on_event(id, placed.error());
        const scheduling::Route route = requests_[id].route = *placed;
        const std::size_t sources = (route.prefill ? 1 : 0) + (route.spare ? 1 : 0);
        post(route.decode, [=, now = now_](Scheduler& scheduler) { scheduler.answer(id, request, sources, now); });

        if (happens(setup_.faults.client_leaves)) at(sometime_soon(), [this, id] { leave(id); });
        if (happens(setup_.faults.cache_poisoned)) nodes_[route.decode].runner.poison();
        if (route.prefill && (happens(setup_.faults.cache_poisoned) || arrival.poisons_prefill))
            nodes_[*route.prefill].runner.poison();
        if (route.prefill && happens(setup_.faults.prefill_worker_dies)) {
            at(sometime_soon(), [this, route] { kill(nodes_[*route.prefill]); });
        }
        if (happens(setup_.faults.decode_worker_dies))
            at(sometime_soon(), [this, route] { kill(nodes_[route.decode]); });
    }

    void leave(std::size_t id) {
        if (requests_[id].outcome.finished) return;
        requests_[id].outcome.left = true;
        placement_.ended(id, requests_[id].progress->first_choice());
        stop_hand_off(id);
        post(requests_[id].route.decode, [id](Scheduler& scheduler) { scheduler.cancel(id); });
    }

    void kill(Node& node) {
        if (std::exchange(node.dead, true)) return;
        placement_.remove_worker(node.id);
        for (const auto& [job, hand_off] : std::map(hand_offs_)) {
            if (requests_[hand_off.request].route.prefill == node.id) give_up(job);
        }
        add_node(node.decodes);
        for (std::size_t id = 0; id < requests_.size(); ++id) {
            Request& request = requests_[id];
            if (!request.progress || request.route.decode != node.id || request.outcome.finished ||
                request.outcome.left)
                continue;
            stop_hand_off(id);
            placement_.ended(id, requests_[id].progress->first_choice());
            ++request.outcome.moves;
            send_out(id, request.progress->rest());
        }
    }

    void on_event(std::size_t id, const generation::Event& event) {
        Request& request = requests_[id];
        Outcome& outcome = request.outcome;
        if (outcome.left || outcome.finished) return;
        if (std::holds_alternative<generation::Started>(event)) placement_.started(id);
        if (!request.progress->take(event)) return;
        const double elapsed = seconds(now_ - arrival_time(id));
        if (const auto* started = std::get_if<generation::Started>(&event)) {
            outcome.report = *started;
            outcome.first_token_seconds = elapsed;
            request.last_token = now_;
            stop_hand_off(id);
        } else if (const auto* token = std::get_if<generation::Generated>(&event)) {
            if (!take_token(id, *token)) return;
            const double gap = seconds(now_ - std::exchange(request.last_token, now_));
            outcome.longest_gap_seconds = std::max(outcome.longest_gap_seconds, gap);
        } else {
            outcome.error = std::get<Error>(event);
        }
        // Only a client that stops choices has to count them.
        const bool all_over = arrivals_[id].stop_after > 0 && request.choices_over == outcome.choices.size();
        if (!generation::is_last(event) && !all_over) return;
        outcome.finished = true;
        outcome.finish_seconds = elapsed;
        stop_hand_off(id);
        placement_.ended(id, requests_[id].progress->first_choice());
    }

    /// False if its choice has been stopped.
    bool take_token(std::size_t id, const generation::Generated& token) {
        std::vector<Token>& tokens = requests_[id].outcome.choices.at(token.choice);
        const std::uint32_t limit = token.choice % 2 == 1 ? arrivals_[id].stop_after : 0;
        if (limit > 0 && tokens.size() == limit) return false;
        tokens.push_back(token.token);
        if (token.finish || tokens.size() == limit) ++requests_[id].choices_over;
        if (tokens.size() == limit) {
            requests_[id].progress->stop(token.choice);
            post(requests_[id].route.decode, [=](Scheduler& scheduler) { scheduler.stop_choice(id, token.choice); });
        }
        return true;
    }

    void start_hand_off(std::size_t id, std::uint64_t fetch, const scheduling::Fetch& wanted) {
        stop_hand_off(id);
        if (requests_[id].outcome.left) return;
        const JobId job = requests_[id].hand_off = ++last_hand_off_;
        hand_offs_[job] = {id, fetch};
        watch(job);
        const std::size_t prefill = *requests_[id].route.prefill;
        if (nodes_[prefill].dead) give_up(job);
        post(prefill, [=](Scheduler& scheduler) { scheduler.prefill(job, wanted); });
    }

    void watch(JobId job) {
        hand_offs_.at(job).last_offer = now_;
        at(now_ + from_seconds(setup_.capacity.lease_seconds), [this, job, since = now_] {
            if (hand_offs_.contains(job) && hand_offs_.at(job).last_offer == since) give_up(job);
        });
    }

    void stop_hand_off(std::size_t id) {
        const JobId job = std::exchange(requests_[id].hand_off, 0);
        // A lost release stands for a decode worker that says nothing more, so only expiry frees its leases.
        if (hand_offs_.erase(job) == 0 || happens(setup_.faults.release_lost)) return;
        post(*requests_[id].route.prefill, [job](Scheduler& scheduler) { scheduler.cancel(job); });
    }

    void give_up(JobId job) {
        if (!hand_offs_.contains(job)) return;
        const HandOff hand_off = hand_offs_.at(job);
        stop_hand_off(hand_off.request);
        post(requests_[hand_off.request].route.decode,
             [hand_off](Scheduler& scheduler) { scheduler.fail_fetch(hand_off.request, hand_off.fetch, "given up"); });
    }

    void pull(JobId job, Range range, std::span<const std::byte> slot) {
        if (!hand_offs_.contains(job) || happens(setup_.faults.chunk_lost)) return;
        watch(job);
        const HandOff hand_off = hand_offs_.at(job);
        const scheduling::Route route = requests_[hand_off.request].route;
        const auto copy = std::make_shared<std::vector<std::byte>>(slot.begin(), slot.end());
        if (happens(setup_.faults.chunk_cut_short)) copy->pop_back();

        Time& link_free = nodes_[route.decode].link_free;
        link_free = std::max(link_free, now_) + from_seconds(range.size() / setup_.link_tokens_per_second);
        at(link_free, [=, this] {
            if (!hand_offs_.contains(job)) return;
            const double speed = setup_.link_tokens_per_second * FakeRunner::shape.token_bytes;
            placement_.set_link(route.decode, *route.prefill, speed, now_);
            const std::shared_ptr<const void> lease(nullptr, [=, this](const void*) {
                if (is_over_ || happens(setup_.faults.release_lost)) return;
                at(now_ + latency,
                   [=, this] { post(*route.prefill, [=](Scheduler& scheduler) { scheduler.release(job, range); }); });
            });
            for (int times = happens(setup_.faults.chunk_repeated) ? 2 : 1; times > 0; --times) {
                post(route.decode, [=](Scheduler& scheduler) {
                    scheduler.deliver(hand_off.request, hand_off.fetch,
                                      {.range = range, .bytes = *copy, .owner = copy, .lease = lease});
                });
            }
        });
    }

    const Scenario& setup_;
    const std::vector<Arrival>& arrivals_;
    std::mt19937_64 random_;
    Time now_;
    bool is_over_ = false;  ///< Dead workers let go of their leases only as they are destroyed.
    std::multimap<Time, std::function<void()>> events_;
    scheduling::Placement placement_;
    std::deque<Node> nodes_;
    std::vector<Request> requests_;
    std::map<JobId, HandOff> hand_offs_;
    JobId last_hand_off_ = 0;
};

}  // namespace

std::uint64_t Results::prompt_tokens_computed() const {
    std::uint64_t total = 0;
    for (const WorkerTotals& worker : workers) total += worker.prompt_tokens_computed;
    return total;
}

double Results::imbalance(bool decodes) const {
    double most = 0;
    double total = 0;
    for (const WorkerTotals& worker : workers) {
        if (worker.decodes != decodes) continue;
        most = std::max(most, worker.busy_seconds);
        total += worker.busy_seconds;
    }
    return most / total * static_cast<double>(std::ranges::count(workers, decodes, &WorkerTotals::decodes));
}

Results simulate(const Scenario& setup, const std::vector<Arrival>& arrivals) { return Cluster(setup, arrivals).run(); }

}  // namespace baton::simulation
