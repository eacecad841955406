#include "router/router.hpp"

#include <spdlog/spdlog.h>

#include "base/overloaded.hpp"

namespace baton::router {

Router::Router(cluster::EventLoop& loop, const cluster::ClusterKey& key, scheduling::Placement placement,
               std::function<void(const Model&)> on_model)
    : loop_(loop), key_(key), placement_(std::move(placement)), on_model_(std::move(on_model)) {}

void Router::accept(const cluster::Caller& caller) {
    const WorkerId id = ++last_worker_;
    members_[id].link.emplace(loop_, key_, caller,
                              cluster::Link::Handlers{std::bind_front(&Router::on_message, this, id),
                                                      std::bind_front(&Router::remove, this, id)});
}

void Router::on_message(WorkerId id, cluster::Message message) {
    std::optional<cluster::Description>& worker = members_.at(id).description;
    if (!worker) {
        if (auto* description = std::get_if<cluster::Description>(&message)) admit(id, std::move(*description));
        return;
    }
    std::visit(Overloaded{
                   [&](cluster::Reply& reply) { on_reply(reply.id, std::move(reply.event)); },
                   [&](scheduling::Load& load) {
                       worker->load = load;
                       placement_.set_speed(id, load.speed);
                   },
                   [&](cluster::LinkSpeed& speed) {
                       const auto prefill = id_of_.find(speed.prefill_id);
                       if (prefill == id_of_.end()) return;
                       placement_.set_link(id, prefill->second, speed.bytes_per_second, Clock::now());
                   },
                   [&](cluster::ModelMetadata& metadata) {
                       if (model_.metadata.empty()) model_.metadata = std::move(metadata.bytes);
                       update_model();
                   },
                   [&](cluster::LaidOut& reply) {
                       auto asked = members_.at(id).layouts.extract(reply.id);
                       if (!asked) return;
                       std::visit(
                           Overloaded{[&](generation::ImageLayout& layout) { asked.mapped()(std::move(layout)); },
                                      [&](Error& error) { asked.mapped()(std::unexpected(std::move(error))); }},
                           reply.layout);
                   },
                   [](auto&) {},
               },
               message);
}

void Router::admit(WorkerId id, cluster::Description description) {
    Member& member = members_.at(id);
    // A worker that joins again has given up its old link, even if this end has not noticed.
    if (const auto old = id_of_.find(description.id); old != id_of_.end()) {
        remove(old->second, {Errc::unavailable, "it joined again"});
    }
    if (id_of_.empty()) {
        fingerprint_ = description.fingerprint;
        model_ = {.name = description.model_name};
    }
    if (const auto same = generation::compare(description.fingerprint, "it", fingerprint_, "the cluster"); !same) {
        spdlog::warn("refused worker {}: {}", description.url, same.error().message);
        member.link->send(cluster::Verdict{same.error()});
        members_.erase(id);
        return;
    }
    spdlog::info("worker {} joined from {}", description.id, description.url);
    member.link->send(cluster::Verdict{});
    if (model_.metadata.empty()) member.link->send(cluster::AskModelMetadata{});
    placement_.add_worker(id, description.role != cluster::Role::prefill, description.capacity, description.load.speed);
    id_of_[description.id] = id;
    member.description = std::move(description);
    update_model();
}

void Router::remove(WorkerId id, const Error& error) {
    const auto member = members_.extract(id);
    const auto& worker = member.mapped().description;
    if (!worker) {
        spdlog::warn("a worker could not join: {}", error.message);
        return;
    }
    spdlog::warn("worker {} left: {}", worker->id, error.message);
    id_of_.erase(worker->id);
    placement_.remove_worker(id);
    update_model();

    for (auto& [asked, done] : member.mapped().layouts) {
        done(fail(Errc::unavailable, "worker {} was lost: {}", worker->id, error.message));
    }
    std::vector<RequestId> lost;
    for (const auto& [request, decoder] : decoder_of_) {
        if (decoder == id) lost.push_back(request);
    }
    for (const RequestId request : lost) {
        on_reply(request, fail(Errc::unavailable, "decode worker {} was lost: {}", worker->id, error.message).error());
    }
}

void Router::update_model() {
    std::uint32_t context_tokens = 0;
    for (const cluster::Description* worker : workers()) {
        if (worker->role != cluster::Role::prefill)
            context_tokens = std::max(context_tokens, worker->capacity.context_tokens);
    }
    if (model_.metadata.empty() || context_tokens == 0 || context_tokens == model_.context_tokens) return;
    model_.context_tokens = context_tokens;
    on_model_(model_);
}

generation::Ticket Router::generate(generation::Request request, generation::Sink sink) {
    const RequestId id = ++last_request_;
    sinks_.open(id, std::move(sink));
    // Until the workers' model is known, the request may have been tokenised for their predecessors'.
    const Result<scheduling::Route> route = model_.metadata.empty() ? fail(Errc::unavailable, "no decode worker is up")
                                                                    : placement_.place(id, request, Clock::now());
    if (route) {
        cluster::Generate generate{id, std::move(request)};
        if (route->prefill) {
            const cluster::Description& prefill = *members_.at(*route->prefill).description;
            generate.prefill = {prefill.id, prefill.url};
        }
        decoder_of_[id] = route->decode;
        members_.at(route->decode).link->send(std::move(generate));
    } else {
        loop_.post(alive_, [this, id, error = route.error()] { sinks_.deliver(id, error); });
    }
    const auto cancel = [this, id] {
        sinks_.close(id);
        tell_decoder(id, cluster::Cancel{id});
        decoder_of_.erase(id);
        placement_.ended(id);
    };
    return generation::Ticket(cancel,
                              [this, id](std::uint32_t choice) { tell_decoder(id, cluster::StopChoice{id, choice}); });
}

void Router::tell_decoder(RequestId id, const cluster::Message& message) {
    const auto entry = decoder_of_.find(id);
    if (entry == decoder_of_.end()) return;
    const auto decoder = members_.find(entry->second);
    if (decoder != members_.end()) decoder->second.link->send(message);
}

void Router::on_reply(RequestId id, generation::Event event) {
    const auto entry = decoder_of_.find(id);
    if (entry == decoder_of_.end()) return;
    if (const auto* token = std::get_if<generation::Generated>(&event)) placement_.generated(id, *token);
    if (generation::is_last(event)) {
        decoder_of_.erase(entry);
        placement_.ended(id);
    }
    sinks_.deliver(id, std::move(event));
}

void Router::lay_out_image(generation::ImageSize size, LayoutHandler done) {
    if (id_of_.empty()) return done(fail(Errc::unavailable, "no worker is up"));
    // It takes a little of a processor, which streams would miss most.
    const auto rank = [this](const auto& entry) {
        const Member& member = members_.at(entry.second);
        return std::pair(member.description->role != cluster::Role::prefill, member.layouts.size());
    };
    Member& member = members_.at(std::ranges::min_element(id_of_, {}, rank)->second);
    member.layouts[++last_request_] = std::move(done);
    member.link->send(cluster::AskImageLayout{last_request_, size});
}

bool Router::can_decode() const {
    return !model_.metadata.empty() &&
           std::ranges::any_of(workers(), [](const auto* worker) { return worker->role != cluster::Role::prefill; });
}

std::vector<const cluster::Description*> Router::workers() const {
    std::vector<const cluster::Description*> joined;
    for (const auto& [id, member] : members_) {
        if (member.description) joined.push_back(&*member.description);
    }
    return joined;
}

}  // namespace baton::router
