// An agent that obeys the orders on its standard input, which is a socket, and exits when that closes.

#include <unistd.h>

#include <map>

#include "transfer/support/host.hpp"

namespace baton::test {
namespace {

Answer answer_of(const Result<>& result) { return result ? Answer{} : Answer{.error = result.error()}; }

class Obedient {
public:
    Answer operator()(const order::Start& start) {
        agent_ = must(Agent::create(start.options));
        return {};
    }

    Answer operator()(const order::AddRegion& wanted) {
        Buffer buffer = make_buffer(*agent_, wanted);
        const RegionId id = buffer.id();
        buffers_.emplace(id, std::move(buffer));
        return {.region = id};
    }

    Answer operator()(const order::Describe& describe) { return {.bytes = agent_->metadata(describe.peer)}; }

    Answer operator()(const order::Look& look) {
        // The peer knows that its bytes have landed. Taking the agent's lock lets the thread sanitizer know it too.
        agent_->progress();
        Answer answer{.bytes = std::string(buffers_.at(look.region).text())};
        agent_->progress();
        return answer;
    }

    Answer operator()(const order::Deregister& deregister) {
        buffers_.erase(deregister.region);
        return {};
    }

    Answer operator()(const order::Fence& fence) {
        agent_->fence(fence.peer);
        return {};
    }

    Answer operator()(const order::Revoke& revoke) {
        agent_->revoke(revoke.peer);
        return {};
    }

    Answer operator()(const order::Receive& receive) { return {.messages = receive_messages(*agent_, receive.count)}; }

    Answer operator()(const order::Connect& connect) {
        peer_ = must(agent_->connect(connect.metadata));
        return answer_of(peer_->flush().wait());
    }

    Answer operator()(const order::StartWrite& write) {
        write_ = peer_->write(write.local, write.remote, {.notification = write.notification});
        return {};
    }

    /// The flush sees the notification there, if one was sent.
    Answer operator()(const order::FinishWrite& /*finish*/) {
        const Result<> written = write_->wait();
        std::ignore = peer_->flush().wait();
        return answer_of(written);
    }

    Answer operator()(const order::Measure& /*measure*/) { return {.footprint = own_footprint()}; }

private:
    std::optional<Agent> agent_;
    std::map<RegionId, Buffer> buffers_;
    std::optional<Peer> peer_;
    std::optional<Transfer> write_;
};

}  // namespace
}  // namespace baton::test

int main() {
    using namespace baton::test;
    Obedient obedient;
    while (const auto order = receive_order(STDIN_FILENO)) send_answer(STDIN_FILENO, std::visit(obedient, *order));
}
