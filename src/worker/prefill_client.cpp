#include "worker/prefill_client.hpp"

#include <spdlog/spdlog.h>

namespace baton::worker {
namespace {

/// What is left of a chunk's weight in the measured speed after each later one.
constexpr double speed_memory = 0.9;

}  // namespace

PrefillClient::PrefillClient(const Context& context, cluster::PrefillAddress address, const http::Url& url)
    : context_(context), address_(std::move(address)) {
    link_.emplace(context.loop, context.key, url, cluster::serve_path,
                  cluster::Link::Handlers{std::bind_front(&PrefillClient::on_message, this),
                                          std::bind_front(&PrefillClient::break_off, this)});
}

void PrefillClient::claim(std::uint64_t id, std::uint64_t context, std::function<void(const Result<>&)> on_answer) {
    claims_[id] = std::move(on_answer);
    link_->send(cluster::Claim{id, context});
}

void PrefillClient::end_claim(std::uint64_t id) {
    claims_.erase(id);
    if (link_) link_->send(cluster::Cancel{id});
}

void PrefillClient::start(Engine::StartFetch request, std::uint64_t context) {
    const Range wanted{request.wanted.from, static_cast<std::uint32_t>(request.wanted.tokens.size())};
    HandOff& hand_off =
        hand_offs_.try_emplace(request.fetch, request.job, wanted, cluster::Alarm(context_.loop)).first->second;
    watch(request.fetch, hand_off);
    link_->send(cluster::Prefill{request.fetch, context_.self.fingerprint, std::move(request.wanted), context});
}

void PrefillClient::stop(JobId job) {
    const auto found = std::ranges::find(hand_offs_, job, [](const auto& entry) { return entry.second.job; });
    if (found == hand_offs_.end()) return;
    if (link_) link_->send(cluster::Cancel{found->first});
    hand_offs_.erase(found);
}

void PrefillClient::distrust() {
    if (link_) link_->send(cluster::Wipe{});
}

void PrefillClient::watch(std::uint64_t id, HandOff& hand_off) {
    const double limit = context_.self.capacity.lease_seconds;
    hand_off.deadline.set(from_seconds(limit), [this, id, limit] {
        const HandOff& waiting = hand_offs_.at(id);
        if (waiting.unoffered.size() > 0) give_up(id, fail(Errc::timed_out, "no chunk came in {} s", limit).error());
    });
}

void PrefillClient::on_message(cluster::Message message) {
    if (const auto* prefill = std::get_if<cluster::Description>(&message)) {
        if (const auto met = meet(*prefill); !met) break_off(met.error());
    } else if (const auto* offer = std::get_if<cluster::Offer>(&message)) {
        const auto found = hand_offs_.find(offer->id);
        if (found == hand_offs_.end()) return;
        if (const auto pulled = pull(found->second, *offer); !pulled) give_up(offer->id, pulled.error());
    } else if (const auto* reply = std::get_if<cluster::Reply>(&message)) {
        if (const auto* error = std::get_if<Error>(&reply->event)) give_up(reply->id, *error);
    } else if (const auto* claimed = std::get_if<cluster::Claimed>(&message)) {
        const auto claim = claims_.extract(claimed->id);
        if (!claim) return;
        claim.mapped()(claimed->granted ? Result<>()
                                        : fail(Errc::invalid_argument,
                                               "encoded_opaque_state has expired, or has been used already"));
    }
}

Result<> PrefillClient::meet(const cluster::Description& prefill) {
    BATON_TRY(generation::compare(prefill.fingerprint, "it", context_.self.fingerprint, "this worker"));
    BATON_LET(peer, context_.agent.connect(prefill.transfer_metadata));
    peer_ = std::move(peer);
    return {};
}

Result<> PrefillClient::pull(HandOff& hand_off, const cluster::Offer& offer) {
    const Range range = offer.range;
    if (!peer_ || range.begin != hand_off.unoffered.begin || range.end <= range.begin ||
        range.end > hand_off.unoffered.end || offer.bytes > context_.self.capacity.shape.bytes_for(range.size())) {
        return fail(Errc::protocol, "it offered positions {} to {} in {} bytes, where {} to {} were due", range.begin,
                    range.end, offer.bytes, hand_off.unoffered.begin, hand_off.unoffered.end);
    }
    hand_off.unoffered.begin = range.end;
    watch(offer.id, hand_off);

    auto buffer = std::make_shared_for_overwrite<std::byte[]>(offer.bytes);
    BATON_LET(region, context_.agent.register_memory({buffer.get(), offer.bytes}, Access::none));
    TransferOptions options{.timeout = from_seconds(context_.self.capacity.lease_seconds)};
    options.on_end = [this, offer, &loop = context_.loop, alive = std::weak_ptr(alive_)](const Result<>& result,
                                                                                         const Telemetry& telemetry) {
        loop.post(alive, [=, this] { on_pulled(offer, result, telemetry); });
    };
    const Time offered = Clock::now();
    Transfer transfer = peer_->read({region.all()}, {{offer.region, offer.offset, offer.bytes}}, std::move(options));
    hand_off.pulls.push_back({offer, std::move(buffer), std::move(region), std::move(transfer), offered});
    return {};
}

void PrefillClient::on_pulled(const cluster::Offer& offer, const Result<>& result, const Telemetry& telemetry) {
    const auto found = hand_offs_.find(offer.id);
    if (found == hand_offs_.end()) return;
    if (!result) {
        give_up(offer.id, result.error());
        return;
    }
    auto& pulls = found->second.pulls;
    Pull& pulled = *std::ranges::find(pulls, offer.range, [](const Pull& pull) { return pull.offer.range; });
    pulled.done = true;
    measure(found->second.job, pulled, telemetry);
    for (; !pulls.empty() && pulls.front().done; pulls.pop_front()) hand_to_engine(found->second.job, pulls.front());
}

void PrefillClient::hand_to_engine(JobId job, Pull& pull) {
    const cluster::Offer offer = pull.offer;
    // The engine lets the lease go only when it has room for our copy, which bounds the copies that wait here.
    auto release = [this, offer, &loop = context_.loop, alive = std::weak_ptr(alive_)](const void*) {
        loop.post(alive, [this, offer] {
            if (link_) link_->send(cluster::Release{offer.id, offer.range});
        });
    };
    scheduling::Piece piece{.range = offer.range,
                            .bytes = {pull.buffer.get(), offer.bytes},
                            .owner = pull.buffer,
                            .lease = std::shared_ptr<const void>(nullptr, std::move(release))};
    context_.engine.post([job, offer, piece = std::move(piece)](scheduling::Scheduler& scheduler) mutable {
        // Our copy is private, so this also proves that the lease held for as long as the read took.
        if (checksum(piece.range, piece.bytes) == offer.checksum) {
            scheduler.deliver(job, offer.id, std::move(piece));
        } else {
            scheduler.fail_fetch(job, offer.id, std::format("the chunk at position {} was damaged", offer.range.begin));
        }
    });
}

void PrefillClient::measure(JobId job, const Pull& pull, const Telemetry& telemetry) {
    // Reads queue behind one another on the link.
    const Time began = std::max(telemetry.started, std::exchange(last_pull_ended_, telemetry.ended));
    recent_bytes_ = speed_memory * recent_bytes_ + static_cast<double>(telemetry.bytes);
    recent_seconds_ = speed_memory * recent_seconds_ + std::max(seconds(telemetry.ended - began), 1e-6);
    context_.on_speed({address_.id, recent_bytes_ / recent_seconds_});
    context_.on_chunk(job, {address_.id, telemetry.transport, pull.offer.range.size(), telemetry.bytes, pull.offered,
                            std::min(began, telemetry.ended), telemetry.ended});
}

void PrefillClient::give_up(std::uint64_t id, const Error& error) {
    const auto found = hand_offs_.find(id);
    if (found == hand_offs_.end()) return;
    const JobId job = found->second.job;
    std::string reason = std::format("prefill worker {}: {}", address_.url, error.message);
    if (error.code == Errc::unavailable || error.code == Errc::timed_out) context_.on_speed({address_.id, 0});
    stop(job);
    context_.engine.post([job, id, reason = std::move(reason)](scheduling::Scheduler& scheduler) mutable {
        scheduler.fail_fetch(job, id, std::move(reason));
    });
}

void PrefillClient::break_off(const Error& error) {
    spdlog::warn("lost prefill worker {}: {}", address_.url, error.message);
    link_.reset();
    while (!hand_offs_.empty()) give_up(hand_offs_.begin()->first, error);
    for (const auto& [id, on_answer] : std::exchange(claims_, {})) on_answer({});
    peer_.reset();
}

}  // namespace baton::worker
