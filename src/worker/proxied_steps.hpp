#pragma once

#include "generation/two_steps.hpp"
#include "worker/context_seal.hpp"
#include "worker/held_contexts.hpp"

namespace baton::worker {

/// A worker's side of either step that an outside proxy drives. I/O thread only.
class ProxiedSteps final : public generation::TwoSteps {
public:
    ProxiedSteps(cluster::EventLoop& loop, Worker& worker, HeldContexts& held, ContextSeal seal)
        : loop_(loop), worker_(worker), held_(held), seal_(std::move(seal)) {}

    generation::Ticket read_context(generation::Request request,
                                    std::function<void(Result<generation::Context>)> done) override;

    /// The prefill worker says whether the state has been used. If it cannot be reached, the prompt is read here, as
    /// it would be for a request with no state.
    generation::Ticket generate_from(const std::string& state, generation::Request request,
                                     generation::Sink sink) override;

private:
    cluster::EventLoop& loop_;
    Worker& worker_;
    HeldContexts& held_;
    ContextSeal seal_;
};

}  // namespace baton::worker
