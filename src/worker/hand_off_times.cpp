#include "worker/hand_off_times.hpp"

namespace baton::worker {

void HandOffTimes::add(const ArrivedChunk& chunk) {
    worker_ = chunk.worker;
    transport_ = chunk.transport;
    transfer_seconds_ += seconds(chunk.ended - chunk.began);
    if (chunks_.size() == generation::Phases::max_chunks) {
        for (std::size_t i = 0; i < chunks_.size() / 2; ++i) {
            const auto first = chunks_[2 * i];
            const auto second = chunks_[2 * i + 1];
            chunks_[i] = {first.tokens + second.tokens, first.bytes + second.bytes, first.offered, first.began,
                          second.ended};
        }
        chunks_.resize(chunks_.size() / 2);
    }
    chunks_.push_back({chunk.tokens, chunk.bytes, seconds(chunk.offered - arrived_), seconds(chunk.began - arrived_),
                       seconds(chunk.ended - arrived_)});
}

void HandOffTimes::describe(generation::Started& started) const {
    if (started.remote_prefill) started.transport = transport_;
    started.phases.prefill_worker = worker_;
    started.phases.transfer_seconds = transfer_seconds_;
    started.phases.chunks = chunks_;
}

}  // namespace baton::worker
