#include "worker/held_contexts.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace baton::worker {

using scheduling::bytes_of;

namespace {

std::uint64_t tokens_that_fit(const scheduling::Capacity& capacity, std::uint64_t bytes) {
    const std::uint64_t states = capacity.shape.fixed_bytes * capacity.parallel;
    if (bytes < states) return 0;
    return std::min<std::uint64_t>(capacity.kv_tokens,
                                   (bytes - states) / std::max<std::uint64_t>(capacity.shape.token_bytes, 1));
}

}  // namespace

// Ids begin anywhere, so that those of an earlier process match none. They stay exact as JavaScript's numbers.
HeldContexts::HeldContexts(cluster::EventLoop& loop, Agent& agent, Worker& worker, std::uint64_t spare_bytes)
    : loop_(loop),
      agent_(agent),
      worker_(worker),
      capacity_(worker.description().capacity),
      last_id_(random_u64() >> 12),
      max_tokens_(tokens_that_fit(capacity_, spare_bytes)) {}

generation::Ticket HeldContexts::read(generation::Request request, std::function<void(Result<std::uint64_t>)> done) {
    Result<> valid = capacity_.check_holds(held_.size() + 1, waiting_image_bytes_ + bytes_of(request.images));
    if (request.prompt.size() - 1 > max_tokens_) {
        valid = fail(Errc::exhausted,
                     "this worker's memory has room for {} tokens of context_only prompts; lower its --kv-tokens or "
                     "--prefix-cache-mib",
                     max_tokens_);
    }
    if (worker_.description().role != cluster::Role::prefill) {
        valid = fail(Errc::invalid_argument, "context_only needs a worker with --role prefill");
    }
    const std::uint64_t id = ++last_id_;
    Held& held = held_.try_emplace(id, cluster::Alarm(loop_)).first->second;
    held.done = std::move(done);
    // The decode worker computes the last token.
    request.prompt.pop_back();
    if (valid && !request.prompt.empty()) {
        held.tokens = request.prompt.size();
        held.wanted = {std::move(request.cache_scope), std::move(request.prompt), 0,
                       capacity_.lease_seconds,        std::move(request.images), std::move(request.id)};
        waiting_image_bytes_ += bytes_of(held.wanted.images);
        waiting_.push_back(id);
        admit();
    } else {
        loop_.post(alive_, [this, id, valid] { end_reading(id, valid); });
    }
    return generation::Ticket([this, id] {
        if (const Held* unread = find(id); unread != nullptr && unread->done) drop(id);
    });
}

void HeldContexts::admit() {
    while (!waiting_.empty()) {
        const std::uint64_t id = waiting_.front();
        Held& held = held_.at(id);
        // A recurrent state is large however short its prompt is.
        const bool has_seat = capacity_.shape.state_bytes == 0 || held_.size() - waiting_.size() < capacity_.parallel;
        if (!has_seat || tokens_ + held.tokens > max_tokens_) return;
        waiting_.pop_front();
        held.admitted = true;
        tokens_ += held.tokens;
        waiting_image_bytes_ -= bytes_of(held.wanted.images);
        const auto on_offer = [this, id](cluster::Offer offer) {
            worker_.copy_offered(offer, alive_, std::bind_front(&HeldContexts::keep, this, id, offer));
        };
        held.reading = worker_.prefill(
            {.fingerprint = worker_.description().fingerprint, .wanted = std::exchange(held.wanted, {})}, on_offer,
            [this, id](const generation::Event& event) { end_reading(id, std::unexpected(std::get<Error>(event))); });
    }
}

void HeldContexts::keep(std::uint64_t id, cluster::Offer offer, std::shared_ptr<std::byte[]> bytes) {
    Held* held = find(id);
    if (held == nullptr || !held->reading) return;
    held->reading->release(offer.range);
    auto region = agent_.register_memory({bytes.get(), offer.bytes}, Access::read);
    if (!region) return end_reading(id, std::unexpected(region.error()));
    offer.region = region->id();
    offer.offset = 0;
    held->pieces.push_back({std::move(bytes), std::move(*region), offer});
    if (offer.range.end == held->tokens) end_reading(id, {});
}

void HeldContexts::end_reading(std::uint64_t id, const Result<>& outcome) {
    Held* held = find(id);
    if (held == nullptr) return;
    const auto done = std::exchange(held->done, nullptr);
    held->reading.reset();
    if (outcome) {
        renew(id, *held);
    } else {
        drop(id);
    }
    done(outcome.transform([id] { return id; }));
}

std::optional<generation::Ticket> HeldContexts::claim(std::uint64_t id) {
    Held* held = find(id);
    if (held == nullptr || held->done || std::exchange(held->claimed, true)) return std::nullopt;
    renew(id, *held);
    return generation::Ticket([this, id] { drop(id); });
}

std::optional<Worker::Prefilling> HeldContexts::offer(const cluster::Prefill& request,
                                                      std::function<void(cluster::Offer)> on_offer,
                                                      generation::Sink on_error) {
    const std::uint64_t id = request.context;
    Held* held = find(id);
    if (held == nullptr || !held->claimed || held->on_offer) return std::nullopt;
    const auto first = std::ranges::find(held->pieces, request.wanted.from,
                                         [](const Piece& piece) { return piece.offer.range.begin; });
    if (first == held->pieces.end() || request.wanted.tokens.size() != held->tokens) {
        drop(id);
        return std::nullopt;
    }
    held->offered = first - held->pieces.begin();
    held->on_offer = std::move(on_offer);
    held->on_error = std::move(on_error);
    renew(id, *held);
    // As many at once as in any hand-off, which bounds the decode worker's copies.
    for (std::size_t i = 0; i < capacity_.offer_slots() / 2; ++i) offer_next(*held);
    const auto release = [this, id](Range) {
        Held* offering = find(id);
        if (offering == nullptr) return;
        renew(id, *offering);
        offer_next(*offering);
    };
    return Worker::Prefilling{generation::Ticket([this, id] { drop(id); }), release};
}

void HeldContexts::offer_next(Held& held) {
    if (held.offered < held.pieces.size()) held.on_offer(held.pieces[held.offered++].offer);
}

void HeldContexts::renew(std::uint64_t id, Held& held) {
    held.expiry.set(from_seconds(capacity_.lease_seconds), [this, id] {
        const generation::Sink on_error = std::move(held_.at(id).on_error);
        const Error error =
            fail(Errc::timed_out, "a context was not collected in {} s", capacity_.lease_seconds).error();
        drop(id);
        if (on_error) on_error(error);
    });
}

void HeldContexts::drop(std::uint64_t id) {
    const auto node = held_.extract(id);
    if (!node) return;
    const Held& held = node.mapped();
    if (held.admitted) {
        tokens_ -= held.tokens;
    } else {
        waiting_image_bytes_ -= bytes_of(held.wanted.images);
        std::erase(waiting_, id);
    }
    admit();
}

HeldContexts::Held* HeldContexts::find(std::uint64_t id) {
    const auto found = held_.find(id);
    return found == held_.end() ? nullptr : &found->second;
}

void HeldContexts::add_to(scheduling::Load& load) const {
    // The scheduler counts those that are being read.
    for (const auto& [id, held] : held_) {
        if (held.reading) continue;
        ++load.active_requests;
        if (held.admitted) {
            load.kv_tokens_in_use += held.tokens;
        } else {
            ++load.waiting_requests;
        }
    }
}

}  // namespace baton::worker
