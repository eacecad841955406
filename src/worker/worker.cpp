#include "worker/worker.hpp"

#include <spdlog/spdlog.h>

#include "base/overloaded.hpp"
#include "monitoring/recorder.hpp"
#include "transfer/transport.hpp"

namespace baton::worker {

using scheduling::bytes_of;
using scheduling::Scheduler;

namespace {

Error stuck_engine() { return {Errc::unavailable, "the worker's engine is stuck in a step"}; }

}  // namespace

Result<std::unique_ptr<Worker>> Worker::start(const Parts& parts, cluster::Description self) {
    std::optional<Region> offers;
    if (self.role == cluster::Role::prefill) {
        BATON_LET(region, parts.agent.allocate(self.capacity.offer_bytes(), Access::read));
        offers = std::move(region);
        self.transfer_metadata = parts.agent.metadata();
    }
    std::unique_ptr<Worker> worker(new Worker(parts, std::move(self), std::move(offers)));
    BATON_LET(load, worker->engine_.start(std::bind_front(&Worker::on_news, worker.get())));
    worker->self_.load = load;
    return worker;
}

Worker::Worker(const Parts& parts, cluster::Description self, std::optional<Region> offers)
    : parts_(parts),
      self_(std::move(self)),
      offers_(std::move(offers)),
      engine_(parts.loop, self_.capacity, parts.runner, offers_ ? offers_->bytes() : std::span<std::byte>()),
      watchdog_(parts.loop, engine_.pulse(), parts.stall_timeout, std::bind_front(&Worker::set_stuck, this)),
      client_context_{parts.loop,
                      parts.key,
                      self_,
                      parts.agent,
                      engine_,
                      [this](const cluster::LinkSpeed& speed) { listener_(speed); },
                      std::bind_front(&Worker::on_chunk, this)} {}

generation::Ticket Worker::generate(generation::Request request, generation::Sink sink) {
    return generate(std::move(request), {}, std::move(sink));
}

generation::Ticket Worker::generate(generation::Request request, std::vector<cluster::PrefillAddress> prefill,
                                    generation::Sink sink) {
    const auto valid = [&]() -> Result<> {
        if (offers_) return fail(Errc::invalid_argument, "a prefill worker does not write answers");
        BATON_TRY(check_prompt(request.prompt, request.images));
        const auto& images = request.images;
        if (!images.empty() && (request.score_prompt || images.back().tiles.back().end == request.prompt.size())) {
            return fail(Errc::invalid_argument, "a prompt cannot end in an image, or be scored if it has one");
        }
        for (const auto& bias : request.sampling.logit_bias) BATON_TRY(check_token(bias.token));
        for (const generation::Begun& begun : request.begun) BATON_TRY(check_prompt(begun.tokens, {}));
        return {};
    }();
    const JobId job = ++last_job_;
    const std::size_t sources = prefill.size();
    Open entry{.request_id = request.id,
               .prefill = std::move(prefill),
               .grammar = request.grammar,
               .image_bytes = bytes_of(request.images)};
    const Time arrived = entry.times.arrived();
    return open(job, std::move(entry), std::move(sink), valid,
                [job, sources, arrived, request = std::move(request)](Scheduler& scheduler) mutable {
                    scheduler.answer(job, std::move(request), sources, arrived);
                });
}

Worker::Prefilling Worker::prefill(cluster::Prefill request, std::function<void(cluster::Offer)> on_offer,
                                   generation::Sink on_error) {
    const auto valid = [&]() -> Result<> {
        if (!offers_) return fail(Errc::invalid_argument, "it is not a prefill worker");
        BATON_TRY(generation::compare(self_.fingerprint, "it", request.fingerprint, "this worker"));
        return check_prompt(request.wanted.tokens, request.wanted.images);
    }();
    parts_.recorder.observe_prefill(request.wanted, on_offer, on_error);
    const JobId job = ++last_job_;
    Open entry{.request_id = request.wanted.request_id,
               .on_offer = std::move(on_offer),
               .image_bytes = bytes_of(request.wanted.images)};
    auto ticket = open(job, std::move(entry), std::move(on_error), valid,
                       [job, request = std::move(request)](Scheduler& scheduler) mutable {
                           scheduler.prefill(job, std::move(request.wanted));
                       });
    return {std::move(ticket), [this, job](Range range) {
                engine_.post([job, range](Scheduler& scheduler) { scheduler.release(job, range); });
            }};
}

void Worker::copy_offered(const cluster::Offer& offer, std::weak_ptr<void> guard,
                          std::function<void(std::shared_ptr<std::byte[]>)> done) {
    // If the lease has lapsed by then, the copy fails its checksum.
    engine_.post([&loop = parts_.loop, chunk = offers_->bytes().subspan(offer.offset, offer.bytes),
                  guard = std::move(guard), done = std::move(done)](Scheduler&) {
        auto copy = std::make_shared_for_overwrite<std::byte[]>(chunk.size());
        std::ranges::copy(chunk, copy.get());
        loop.post(guard, [done, copy = std::move(copy)] { done(copy); });
    });
}

Result<generation::Ticket> Worker::claim(const cluster::PrefillAddress& address,
                                         std::function<void(const Result<>&)> on_answer) {
    BATON_LET(client, dial(address));
    const std::uint64_t id = ++last_claim_;
    client->claim(id, address.context, std::move(on_answer));
    return generation::Ticket([this, id, url = address.url] {
        if (const auto found = clients_.find(url); found != clients_.end()) found->second.end_claim(id);
    });
}

void Worker::wipe() {
    spdlog::warn("a decode worker found KV from here that may not be finite; computing it all again");
    engine_.post([](Scheduler& scheduler) { scheduler.wipe(); });
}

void Worker::drain() {
    is_draining_ = true;
    report_state();
}

void Worker::set_stuck(bool stuck) {
    is_stuck_ = stuck;
    // Routers hear first, so that they move their requests and pass no error on.
    report_state();
    while (stuck && !open_.empty()) {
        const JobId job = open_.begin()->first;
        engine_.post([job](Scheduler& scheduler) { scheduler.cancel(job); });
        on_event(job, stuck_engine());
    }
}

void Worker::report_state() {
    using cluster::State;
    self_.state = is_stuck_ ? State::stuck : is_draining_ ? State::draining : State::serving;
    listener_(cluster::Standing{self_.state});
}

Result<> Worker::check_token(Token token) const {
    if (token >= 0 && std::cmp_less(token, parts_.vocabulary_size)) return {};
    return fail(Errc::invalid_argument, "token {} is not in the vocabulary of {}", token, parts_.vocabulary_size);
}

Result<> Worker::check_prompt(std::span<const Token> tokens, std::span<const generation::Image> images) const {
    const auto misplaced = [] { return fail(Errc::invalid_argument, "an image's tiles do not suit this worker"); };
    std::size_t at = 0;
    for (const generation::Image& image : images) {
        if (image.tiles.empty()) return misplaced();
        for (const generation::Tile& tile : image.tiles) {
            if (tile.begin < at || tile.end <= tile.begin || tile.end > tokens.size() ||
                tile.size() > self_.capacity.tile_tokens || tile.positions == 0 || tile.positions > tile.size()) {
                return misplaced();
            }
            for (; at < tile.begin; ++at) BATON_TRY(check_token(tokens[at]));
            for (; at < tile.end; ++at) {
                if (tokens[at] >= 0) return misplaced();
            }
        }
    }
    for (; at < tokens.size(); ++at) BATON_TRY(check_token(tokens[at]));
    return {};
}

/// Here and not in the scheduler, which would answer only after its step.
Result<> Worker::check_room(const Open& open) const {
    if (is_stuck_) return std::unexpected(stuck_engine());
    std::size_t image_bytes = open.image_bytes;
    if (image_bytes > 0) {
        for (const auto& [job, other] : open_) image_bytes += other.image_bytes;
    }
    return self_.capacity.check_holds(open_.size() + 1, image_bytes);
}

generation::Ticket Worker::open(JobId job, Open open, generation::Sink sink, Result<> valid, Engine::Command submit) {
    if (valid) valid = check_room(open);
    sinks_.open(job, std::move(sink));
    if (valid) {
        open_[job] = std::move(open);
        submit_when_ready(job, std::move(submit));
    } else {
        parts_.loop.post(alive_, [this, job, error = valid.error()] { sinks_.deliver(job, error); });
    }
    const auto cancel = [this, job] {
        if (!sinks_.close(job)) return;
        close(job);
        engine_.post([job](Scheduler& scheduler) { scheduler.cancel(job); });
    };
    return generation::Ticket(cancel, [this, job](std::uint32_t choice) {
        engine_.post([job, choice](Scheduler& scheduler) { scheduler.stop_choice(job, choice); });
    });
}

void Worker::submit_when_ready(JobId job, Engine::Command submit) {
    Open& entry = open_.at(job);
    if (entry.grammar.empty()) return engine_.post(std::move(submit));
    entry.wanted = std::make_shared<char>();
    compiler_.compile(std::move(entry.grammar), entry.wanted,
                      [this, job, submit = std::move(submit)](Result<std::shared_ptr<const void>> compiled) mutable {
                          if (!compiled) return on_event(job, compiled.error());
                          open_.at(job).compiled = *compiled;
                          // The command holds it too, in case the job is cancelled before the engine gets to it.
                          engine_.post([held = *compiled, submit = std::move(submit)](Scheduler& scheduler) mutable {
                              submit(scheduler);
                          });
                      });
}

void Worker::close(JobId job) {
    if (PrefillClient* client = client_of(job)) client->stop(job);
    open_.erase(job);
}

PrefillClient* Worker::client_of(JobId job) {
    const auto entry = open_.find(job);
    if (entry == open_.end() || entry->second.prefill.empty()) return nullptr;
    const auto client = clients_.find(entry->second.prefill.front().url);
    return client == clients_.end() ? nullptr : &client->second;
}

Result<PrefillClient*> Worker::dial(const cluster::PrefillAddress& address) {
    BATON_LET(url, http::parse_url(address.url));
    std::erase_if(clients_, [](const auto& client) { return client.second.broken(); });
    return &clients_.try_emplace(address.url, client_context_, address, url).first->second;
}

void Worker::on_chunk(JobId job, const ArrivedChunk& chunk) {
    if (const auto entry = open_.find(job); entry != open_.end()) entry->second.times.add(chunk);
}

void Worker::on_news(Engine::News news) {
    std::visit(Overloaded{
                   [&](Engine::Told& told) { on_event(told.job, std::move(told.event)); },
                   [&](Engine::StartFetch& fetch) { start_fetch(std::move(fetch)); },
                   [&](Engine::StopFetch& stop) {
                       if (PrefillClient* client = client_of(stop.job)) client->stop(stop.job);
                   },
                   [&](Engine::ChangeSource& change) {
                       const auto entry = open_.find(change.job);
                       if (entry != open_.end()) entry->second.prefill.erase(entry->second.prefill.begin());
                   },
                   [&](Engine::Distrust& distrust) {
                       if (PrefillClient* client = client_of(distrust.job)) client->distrust();
                   },
                   [&](Engine::Offered& offered) {
                       const auto entry = open_.find(offered.job);
                       if (entry == open_.end()) return;
                       const auto offset = static_cast<std::uint64_t>(offered.bytes.data() - offers_->bytes().data());
                       entry->second.on_offer(
                           {0, offered.range, offers_->id(), offset, offered.bytes.size(), offered.checksum});
                   },
                   [&](scheduling::Load& load) { listener_(self_.load = load); },
               },
               news);
}

void Worker::on_event(JobId job, generation::Event event) {
    const auto entry = open_.find(job);
    if (entry == open_.end()) return;
    if (auto* started = std::get_if<generation::Started>(&event)) {
        started->decode_worker = self_.id;
        entry->second.times.describe(*started);
        if (started->remote_prefill) {
            started->backend = transfer::loads_library(started->transport) ? started->transport : "baton";
        }
        if (PrefillClient* client = client_of(job)) client->stop(job);
        if (!started->fallback.empty()) {
            spdlog::warn("request {} had to give up a hand-off: {}", entry->second.request_id, started->fallback);
        }
    }
    if (generation::is_last(event)) close(job);
    sinks_.deliver(job, std::move(event));
}

void Worker::start_fetch(Engine::StartFetch fetch) {
    const auto entry = open_.find(fetch.job);
    if (entry == open_.end()) return;
    const cluster::PrefillAddress& address = entry->second.prefill.front();
    const auto client = dial(address);
    if (!client) {
        engine_.post([fetch = std::move(fetch), reason = client.error().message](Scheduler& scheduler) {
            scheduler.fail_fetch(fetch.job, fetch.fetch, reason);
        });
        return;
    }
    (*client)->stop(fetch.job);
    (*client)->start(std::move(fetch), address.context);
}

}  // namespace baton::worker
