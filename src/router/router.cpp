#include "router/router.hpp"

#include <spdlog/spdlog.h>

#include <ranges>

namespace baton::router {
namespace {

/// A request that is what kills its workers must not be taken round them all.
constexpr int most_losses_in_a_row = 3;

/// How often a waiting request looks whether a full worker has room.
constexpr std::chrono::milliseconds retry_interval{100};

}  // namespace

Router::Router(cluster::EventLoop& loop, const cluster::ClusterKey& key, scheduling::Placement placement,
               Duration worker_wait, std::function<void(const Members::Model&)> on_model)
    : loop_(loop),
      placement_(std::move(placement)),
      worker_wait_(worker_wait),
      members_(loop, key, placement_,
               {.on_model = std::move(on_model),
                .on_replaced =
                    [this] {
                        patient_until_ = {};
                        while (!waiting_.empty()) {
                            give_up(waiting_.begin()->first,
                                    {Errc::unavailable, "the model has been replaced; try again"});
                        }
                    },
                .on_reply = std::bind_front(&Router::on_reply, this),
                .on_lost = std::bind_front(&Router::on_lost, this),
                .on_change = std::bind_front(&Router::on_change, this)}),
      retry_(loop) {}

generation::Ticket Router::generate(generation::Request request, generation::Sink sink) {
    const RequestId id = ++last_id_;
    sinks_.open(id, std::move(sink));
    Journey& journey = journeys_.try_emplace(id, id, 0, scheduling::Progress(std::move(request))).first->second;
    Result<> taken = send_out(journey);
    if (!taken && !could_decode_ && Clock::now() < patient_until_) {
        // As many may wait here as would on one worker.
        const std::size_t image_bytes = scheduling::bytes_of(journey.progress.request().images);
        taken = scheduling::Capacity().check_holds(waiting_.size() + 1, waiting_image_bytes_ + image_bytes);
        journey.deadline = patient_until_;
        if (taken) wait(journey);
    }
    if (!taken) {
        forget(id);
        loop_.post(alive_, [this, id, error = taken.error()] { sinks_.deliver(id, error); });
    }
    const auto cancel = [this, id] {
        sinks_.close(id);
        forget(id);
    };
    return generation::Ticket(cancel, [this, id](std::uint32_t choice) {
        const auto found = journeys_.find(id);
        if (found == journeys_.end()) return;
        found->second.progress.stop(choice);
        members_.send(found->second.decoder, cluster::StopChoice{found->second.stay, choice});
    });
}

Result<> Router::send_out(Journey& journey) {
    cluster::Generate generate{++last_id_, journey.progress.rest()};
    BATON_LET(route, placement_.place(generate.id, generate.request, Clock::now()));
    for (const auto& source : {route.prefill, route.spare}) {
        if (source) generate.prefill.push_back({members_.description(*source).id, members_.description(*source).url});
    }
    journey.stay = generate.id;
    journey.decoder = route.decode;
    stays_[journey.stay] = &journey;
    members_.send(route.decode, std::move(generate));
    return {};
}

void Router::end_stay(Journey& journey) {
    stays_.erase(journey.stay);
    placement_.ended(journey.stay, journey.progress.first_choice());
    journey.stay = journey.decoder = 0;
}

void Router::forget(RequestId id) {
    const auto found = journeys_.find(id);
    if (found == journeys_.end()) return;
    Journey& journey = found->second;
    members_.send(journey.decoder, cluster::Cancel{journey.stay});
    end_stay(journey);
    stop_waiting(journey);
    journeys_.erase(found);
}

void Router::give_up(RequestId id, Error error) {
    forget(id);
    sinks_.deliver(id, std::move(error));
}

void Router::on_reply(cluster::Reply reply) {
    const auto found = stays_.find(reply.id);
    if (found == stays_.end()) return;
    Journey& journey = *found->second;
    const RequestId id = journey.id;
    if (std::holds_alternative<generation::Started>(reply.event)) placement_.started(journey.stay);
    if (std::holds_alternative<generation::Generated>(reply.event)) journey.losses = 0;
    // Another router has filled the worker. That is no reason to break off what has been accepted.
    const auto* error = std::get_if<Error>(&reply.event);
    if (error != nullptr && error->code == Errc::would_block && Clock::now() < journey.deadline) {
        end_stay(journey);
        return wait(journey);
    }
    if (!journey.progress.take(reply.event)) return;
    if (generation::is_last(reply.event)) {
        end_stay(journey);
        forget(id);
    }
    sinks_.deliver(id, std::move(reply.event));
}

void Router::on_lost(WorkerId worker, const std::string& reason, bool planned) {
    std::vector<RequestId> lost;
    for (const Journey* journey : stays_ | std::views::values) {
        if (journey->decoder == worker) lost.push_back(journey->id);
    }
    for (const RequestId id : lost) {
        // A sink may end other requests.
        const auto found = journeys_.find(id);
        if (found == journeys_.end()) continue;
        Journey& journey = found->second;
        members_.send(worker, cluster::Cancel{journey.stay});
        end_stay(journey);
        if (!planned && ++journey.losses > most_losses_in_a_row) {
            give_up(id,
                    fail(Errc::unavailable, "{} workers in a row were lost while they had this request; the last: {}",
                         journey.losses, reason)
                        .error());
            continue;
        }
        journey.left_because = reason;
        journey.deadline = Clock::now() + worker_wait_;
        wait(journey);
    }
    send_out_waiting();
}

void Router::on_change() {
    const bool can_decode = members_.can_decode();
    if (std::exchange(could_decode_, can_decode) && !can_decode) patient_until_ = Clock::now() + worker_wait_;
    send_out_waiting();
}

void Router::wait(Journey& journey) {
    if (waiting_.empty()) retry_.set(retry_interval, [this] { send_out_waiting(); });
    waiting_[journey.id] = &journey;
    waiting_image_bytes_ += scheduling::bytes_of(journey.progress.request().images);
}

void Router::stop_waiting(const Journey& journey) {
    if (waiting_.erase(journey.id) > 0) waiting_image_bytes_ -= scheduling::bytes_of(journey.progress.request().images);
}

void Router::send_out_waiting() {
    // Sinks may end any request, so the place is looked up each time.
    RequestId id = 0;
    for (auto next = waiting_.begin(); next != waiting_.end(); next = waiting_.upper_bound(id)) {
        id = next->first;
        Journey& journey = *next->second;
        const Result<> sent = could_decode_ ? send_out(journey) : fail(Errc::unavailable, "no decode worker is up");
        if (sent) {
            stop_waiting(journey);
            if (journey.left_because.empty()) continue;
            generation::Resumed resumed{members_.description(journey.decoder).id,
                                        std::exchange(journey.left_because, {})};
            spdlog::info("request {} goes on at {}, since {}", journey.progress.request().id, resumed.decode_worker,
                         resumed.reason);
            sinks_.deliver(id, std::move(resumed));
        } else if (Clock::now() >= journey.deadline) {
            const std::string cause = journey.left_because.empty() ? "" : journey.left_because + ", and ";
            give_up(id, {sent.error().code, cause + sent.error().message});
        }
    }
    if (!waiting_.empty()) retry_.set(retry_interval, [this] { send_out_waiting(); });
}

}  // namespace baton::router
