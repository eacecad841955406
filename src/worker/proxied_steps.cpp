#include "worker/proxied_steps.hpp"

namespace baton::worker {
namespace {

/// What a generation_only request holds, from its claim to its last token.
struct Collection {
    generation::Request request;
    generation::Sink sink;
    generation::Ticket claim;
    generation::Ticket answer;
};

}  // namespace

generation::Ticket ProxiedSteps::read_context(generation::Request request,
                                              std::function<void(Result<generation::Context>)> done) {
    auto on_read = [this, prompt = seal_.digest(request), done = std::move(done)](const Result<std::uint64_t>& read) {
        const cluster::Description& self = worker_.description();
        done(read.transform([&](std::uint64_t id) {
            const Duration lifetime = from_seconds(self.capacity.lease_seconds);
            return generation::Context{id, seal_.seal({self.id, self.url, id}, prompt, lifetime)};
        }));
    };
    return held_.read(std::move(request), std::move(on_read));
}

generation::Ticket ProxiedSteps::generate_from(const std::string& state, generation::Request request,
                                               generation::Sink sink) {
    auto address = seal_.open(state, seal_.digest(request));
    if (worker_.description().role == cluster::Role::prefill) {
        address = fail(Errc::invalid_argument, "generation_only needs a worker with --role decode or both");
    }
    const auto owner = std::make_shared<Collection>(std::move(request), std::move(sink));
    const auto go_on = [this, address, weak = std::weak_ptr(owner)](const Result<>& granted) {
        loop_.post(weak, [this, address, weak, granted] {
            // The sink may destroy the ticket.
            const auto held = weak.lock();
            if (!granted) return held->sink(granted.error());
            held->answer = worker_.generate(std::move(held->request), {*address}, [weak](generation::Event event) {
                const auto collection = weak.lock();
                // The prompt is here by the first event.
                collection->claim = {};
                collection->sink(std::move(event));
            });
        });
    };
    auto claim = address.and_then([&](const auto& source) { return worker_.claim(source, go_on); });
    if (claim) {
        owner->claim = std::move(*claim);
    } else {
        go_on(std::unexpected(claim.error()));
    }
    return generation::Ticket([owner] { owner->answer = {}; },
                              [owner](std::uint32_t choice) { owner->answer.stop_choice(choice); });
}

}  // namespace baton::worker
