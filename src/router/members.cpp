#include "router/members.hpp"

#include <spdlog/spdlog.h>

#include <ranges>

#include "base/overloaded.hpp"

namespace baton::router {
namespace {

using cluster::Role;
using cluster::State;

constexpr std::chrono::milliseconds tending_interval{250};
/// Before a worker that answered, and was not fit to join, is tried again.
constexpr std::chrono::seconds refusal_pause{5};

}  // namespace

Members::Members(cluster::EventLoop& loop, const cluster::ClusterKey& key, scheduling::Placement& placement,
                 Handlers handlers)
    : loop_(loop), key_(key), placement_(placement), handlers_(std::move(handlers)), tending_(loop) {}

cluster::Link::Handlers Members::handlers_for(WorkerId id) {
    return {std::bind_front(&Members::on_message, this, id), std::bind_front(&Members::remove, this, id)};
}

void Members::accept(const cluster::Caller& caller) {
    const WorkerId id = ++last_worker_;
    members_[id].link.emplace(loop_, key_, caller, handlers_for(id));
}

void Members::keep_linked(const std::set<std::string>& urls) {
    std::erase_if(listed_, [&](const auto& entry) { return !urls.contains(entry.first); });
    for (const std::string& url : urls) listed_.try_emplace(url);
    update();
    tend_listed();
}

bool Members::is_in_service(const std::string& url) const {
    const auto listed = listed_.find(url);
    const auto id = listed != listed_.end() ? id_of_.find(listed->second.worker) : id_of_.end();
    return id != id_of_.end() && description(id->second).state != State::draining;
}

void Members::tend_listed() {
    std::set<std::string> linked;
    std::vector<WorkerId> done;
    for (const auto& [id, member] : members_) {
        if (member.dialed.empty()) continue;
        linked.insert(member.dialed);
        if (!listed_.contains(member.dialed) && !placement_.decodes_any(id)) done.push_back(id);
    }
    for (const WorkerId id : done) remove(id, {Errc::unavailable, "it is no longer listed"});

    for (const auto& [text, listed] : listed_) {
        if (linked.contains(text) || id_of_.contains(listed.worker) || Clock::now() < listed.next_dial) continue;
        const auto url = http::parse_url(text);
        if (!url) {
            note_trouble(text, url.error().message, refusal_pause);
            continue;
        }
        Member& member = members_[++last_worker_];
        member.dialed = text;
        member.link.emplace(loop_, key_, *url, cluster::serve_path, handlers_for(last_worker_));
    }
    if (!listed_.empty() || !linked.empty()) tending_.set(tending_interval, [this] { tend_listed(); });
}

void Members::note_trouble(const std::string& url, const std::string& trouble, Duration pause) {
    const auto found = listed_.find(url);
    if (found == listed_.end()) return;
    found->second.next_dial = Clock::now() + pause;
    if (std::exchange(found->second.trouble, trouble) != trouble)
        spdlog::warn("cannot use worker {}: {}", url, trouble);
}

void Members::on_message(WorkerId id, cluster::Message message) {
    Member& member = members_.at(id);
    if (!member.description) {
        if (auto* description = std::get_if<cluster::Description>(&message)) admit(id, std::move(*description));
        return;
    }
    std::visit(Overloaded{
                   [&](cluster::Reply& reply) { handlers_.on_reply(std::move(reply)); },
                   [&](scheduling::Load& load) {
                       member.description->load = load;
                       placement_.set_speed(id, load.speed);
                       if (member.is_shared) placement_.set_shared_load(id, load.active_requests);
                   },
                   [&](cluster::Standing& standing) { set_standing(id, standing); },
                   [&](cluster::LinkSpeed& speed) {
                       const auto prefill = id_of_.find(speed.prefill_id);
                       if (prefill == id_of_.end()) return;
                       placement_.set_link(id, prefill->second, speed.bytes_per_second, Clock::now());
                   },
                   [&](cluster::ModelMetadata& metadata) {
                       if (model_.metadata.empty()) model_.metadata = std::move(metadata.bytes);
                       update();
                   },
                   [&](cluster::LaidOut& reply) {
                       auto asked = member.layouts.extract(reply.id);
                       if (!asked) return;
                       LayoutHandler& done = asked.mapped().done;
                       std::visit(Overloaded{[&](generation::ImageLayout& layout) { done(std::move(layout)); },
                                             [&](Error& error) { done(std::unexpected(std::move(error))); }},
                                  reply.layout);
                   },
                   [](auto&) {},
               },
               message);
}

void Members::admit(WorkerId id, cluster::Description description) {
    Member& member = members_.at(id);
    if (const auto listed = listed_.find(member.dialed); listed != listed_.end())
        listed->second.worker = description.id;
    if (const auto old = id_of_.find(description.id); old != id_of_.end()) {
        // It is listed under two names, or has joined by itself.
        if (!member.dialed.empty()) {
            members_.erase(id);
            return;
        }
        // A worker that joins again has given up its old link, even if this end has not noticed.
        remove(old->second, {Errc::unavailable, "it joined again"});
    }
    if (description.has_open_api) {
        return refuse(id, description,
                      {Errc::denied, "it offers its API to the network without a key; start it with --behind-router"});
    }
    const auto same = generation::compare(description.fingerprint, "it", fingerprint_, "the cluster");
    if (id_of_.empty()) {
        fingerprint_ = description.fingerprint;
        model_ = {.name = description.model_name};
        if (!same) handlers_.on_replaced();
    } else if (!same) {
        return refuse(id, description, same.error());
    }
    spdlog::info("worker {} joined from {}", description.id, description.url);
    if (const auto listed = listed_.find(member.dialed); listed != listed_.end()) listed->second.trouble.clear();
    member.link->send(cluster::Verdict{});
    if (model_.metadata.empty()) member.link->send(cluster::AskModelMetadata{});
    placement_.add_worker(id, description.role != Role::prefill, description.capacity, description.load.speed);
    id_of_[description.id] = id;
    member.description = std::move(description);
    update();
}

void Members::refuse(WorkerId id, const cluster::Description& description, const Error& error) {
    Member& member = members_.at(id);
    if (member.dialed.empty()) spdlog::warn("refused worker {}: {}", description.url, error.message);
    note_trouble(member.dialed, error.message, refusal_pause);
    member.link->send(cluster::Verdict{error});
    members_.erase(id);
}

void Members::set_standing(WorkerId id, const cluster::Standing& standing) {
    Member& member = members_.at(id);
    cluster::Description& worker = *member.description;
    member.is_shared = standing.routers > 1;
    placement_.set_shared_load(id, member.is_shared ? worker.load.active_requests : 0);
    if (std::exchange(worker.state, standing.state) == standing.state) return;
    spdlog::log(worker.state == State::stuck ? spdlog::level::warn : spdlog::level::info, "worker {} is {}", worker.id,
                to_string(worker.state));
    update();
    if (worker.state == State::stuck) handlers_.on_lost(id, std::format("decode worker {} is stuck", worker.id), false);
}

void Members::remove(WorkerId id, const Error& error) {
    auto node = members_.extract(id);
    Member& member = node.mapped();
    if (!member.description) {
        if (member.dialed.empty()) spdlog::warn("a worker could not join: {}", error.message);
        const bool was_refused = error.code == Errc::denied || error.code == Errc::incompatible;
        return note_trouble(member.dialed, error.message, was_refused ? refusal_pause : Duration());
    }
    const cluster::Description& worker = *member.description;
    const bool planned = worker.state == State::draining;
    spdlog::log(planned ? spdlog::level::info : spdlog::level::warn, "worker {} left: {}", worker.id, error.message);
    id_of_.erase(worker.id);
    placement_.remove_worker(id);
    update();
    for (auto& [asked, layout] : member.layouts) lay_out_image(layout.size, std::move(layout.done));
    handlers_.on_lost(id, std::format("decode worker {} was lost: {}", worker.id, error.message), planned);
}

bool Members::is_open(const Member& member) const {
    // Until the workers' model is known, a request may have been tokenised for their predecessors'.
    return member.description && member.description->state == State::serving && !model_.metadata.empty() &&
           (member.dialed.empty() || listed_.contains(member.dialed));
}

void Members::update() {
    std::uint32_t context_tokens = 0;
    for (const auto& [id, member] : members_) {
        placement_.set_open(id, is_open(member));
        if (is_open(member) && member.description->role != Role::prefill) {
            context_tokens = std::max(context_tokens, member.description->capacity.context_tokens);
        }
    }
    if (context_tokens != 0 && std::exchange(model_.context_tokens, context_tokens) != context_tokens) {
        handlers_.on_model(model_);
    }
    handlers_.on_change();
}

void Members::send(WorkerId id, const cluster::Message& message) {
    if (const auto found = members_.find(id); found != members_.end()) found->second.link->send(message);
}

const cluster::Description& Members::description(WorkerId id) const { return members_.at(id).description.value(); }

void Members::lay_out_image(generation::ImageSize size, LayoutHandler done) {
    if (id_of_.empty()) return done(fail(Errc::unavailable, "no worker is up"));
    // It takes a little of a processor, which streams would miss most.
    const auto rank = [this](const auto& entry) {
        const Member& member = members_.at(entry.second);
        return std::tuple(!is_open(member), member.description->role != Role::prefill, member.layouts.size());
    };
    Member& member = members_.at(std::ranges::min_element(id_of_, {}, rank)->second);
    member.layouts[++last_layout_] = {size, std::move(done)};
    member.link->send(cluster::AskImageLayout{last_layout_, size});
}

bool Members::can_decode() const {
    return std::ranges::any_of(members_ | std::views::values, [this](const Member& member) {
        return is_open(member) && member.description->role != Role::prefill;
    });
}

std::vector<const cluster::Description*> Members::workers() const {
    std::vector<const cluster::Description*> joined;
    for (const auto& [id, member] : members_) {
        if (member.description) joined.push_back(&*member.description);
    }
    return joined;
}

}  // namespace baton::router
