#pragma once

#include "generation/two_steps.hpp"
#include "http/reply.hpp"
#include "openai/job.hpp"

/// `disaggregated_params`, with which a proxy asks for one of a request's two steps.
namespace baton::openai {

class Fields;

/// Sets `job.step`. It comes after the request's other options have been read.
void read_step(Fields& request, Job& job);

/// Whether a server can do the job's step. `steps` is null on a router.
OrRefusal<> check_step(const Job& job, const generation::TwoSteps* steps);

/// Has the prompt of a context_only job read, sends the reply, and calls `on_complete`. `reply` outlives the ticket.
generation::Ticket answer_context(Job job, const ServedModel& model, generation::TwoSteps& steps, http::Reply& reply,
                                  std::function<void()> on_complete);

/// Answers from the state of a generation_only job. Its tickets may outlive it.
class FromContext final : public generation::Generator {
public:
    FromContext(generation::TwoSteps& steps, std::string state) : steps_(steps), state_(std::move(state)) {}

    generation::Ticket generate(generation::Request request, generation::Sink sink) override {
        return steps_.generate_from(state_, std::move(request), std::move(sink));
    }

private:
    generation::TwoSteps& steps_;
    std::string state_;
};

}  // namespace baton::openai
