// What a Card queues, and what it waits for.

#include "transfer/cuda/card.hpp"

namespace baton::transfer::cuda {
namespace {

Result<bool> has_finished(CUresult answer, std::string_view action) {
    if (answer == CUDA_ERROR_NOT_READY) return false;
    return api().checked(answer, action).transform([] { return true; });
}

/// Whatever was queued before an event.
class Marked : public Work {
public:
    Marked(CUcontext context, CUevent event) : context_(context), event_(event) {}

    Result<bool> poll() final {
        if (finished_) return true;
        const Current current(context_);
        Result<bool> answer = has_finished(api().cuEventQuery(event_), "go on using the device");
        finished_ = answer == true;
        return answer;
    }

    void wait() final {
        if (finished_) return;
        const Current current(context_);
        finished_ = api().cuEventSynchronize(event_) == CUDA_SUCCESS;
    }

    [[nodiscard]] CUcontext context() const { return context_; }
    [[nodiscard]] CUevent event() const { return event_; }

private:
    CUcontext context_;
    CUevent event_;
    bool finished_ = false;
};

/// A caller's work, which need not have finished when this is destroyed.
class Followed final : public Marked {
public:
    using Marked::Marked;
    ~Followed() override {
        const Current current(context());
        api().cuEventDestroy(event());
    }
};

constexpr std::string_view following = "wait for the caller's stream or event";

Result<std::unique_ptr<Work>> follow_stream(CUstream stream) {
    BATON_LET(is_idle, has_finished(api().cuStreamQuery(stream), following));
    if (is_idle) return nullptr;
    CUcontext context = nullptr;
    BATON_CUDA(cuStreamGetCtx(stream, &context), following);
    const Current current(context);
    CUevent event = nullptr;
    BATON_CUDA(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), following);
    auto work = std::make_unique<Followed>(context, event);
    BATON_CUDA(cuEventRecord(event, stream), following);
    return work;
}

}  // namespace

class Card::Copying final : public Marked {
public:
    Copying(Card& card, CUevent end, DriverMemory room)
        : Marked(card.context_, end), card_(card), room_(std::move(room)) {}
    ~Copying() override {
        wait();
        card_.events_.give_back(event());
    }

private:
    Card& card_;
    DriverMemory room_;  ///< The kernel reads its job from here.
};

Result<std::unique_ptr<Work>> Card::copy(const IoList& to, const IoList& from, Copy kind) {
    BATON_LET(room, pin(room_for(to, from)));
    std::vector<LargeCopy> large;
    const Job job = plan(to, from, kind, room.start.get(), large);
    return launch(job, large, kind, std::move(room));
}

Result<std::unique_ptr<Work>> Card::copy(const BlockList& to, const BlockList& from, Copy kind) {
    BATON_LET(room, pin(room_for(to, from)));
    const Job job = plan(to, from, room.start.get());
    return launch(job, {}, kind, std::move(room));
}

Result<std::unique_ptr<Work>> Card::launch(const Job& job, std::span<const LargeCopy> large, Copy kind,
                                           DriverMemory room) {
    const Current current(context_);
    CUevent end = events_.take();
    if (end == nullptr) BATON_CUDA(cuEventCreate(&end, CU_EVENT_DISABLE_TIMING), "create an event");
    auto work = std::make_unique<Copying>(*this, end, std::move(room));
    if (const Result<> queued = enqueue(job, large, kind, end); !queued) {
        // Part of it may be running.
        for (CUstream stream : streams_) api().cuStreamSynchronize(stream);
        return std::unexpected(queued.error());
    }
    return work;
}

Result<> Card::enqueue(Job job, std::span<const LargeCopy> large, Copy kind, CUevent end) {
    constexpr std::string_view copying = "start a copy on the device";
    const std::scoped_lock lock(queueing_);
    // Its own stream puts it after the copy before last, and this after the rest, or all of them but the last.
    CUstream stream = streams_.at(copies_ % 2);
    CUevent other = kind == Copy::later_batch ? ends_[2] : ends_[0];
    if (other != nullptr) BATON_CUDA(cuStreamWaitEvent(stream, other, 0), copying);
    if (job.units > 0) {
        void* argument = &job;
        const unsigned blocks = blocks_for(job, multiprocessors_);
        BATON_CUDA(cuLaunchKernel(kernel_, blocks, 1, 1, block_threads, 1, 1, 0, stream, &argument, nullptr), copying);
    }
    for (const LargeCopy& run : large) BATON_CUDA(cuMemcpyAsync(run.to, run.from, run.bytes, stream), copying);
    BATON_CUDA(cuEventRecord(end, stream), copying);
    ++copies_;
    ends_ = {end, ends_[0], ends_[1]};
    return {};
}

Result<std::unique_ptr<Work>> Card::follow(After after) {
    const Current current(context_);
    if (after.kind == After::Kind::event) return follow_event(static_cast<CUevent>(after.handle));
    return follow_stream(after.kind == After::Kind::stream ? static_cast<CUstream>(after.handle) : nullptr);
}

/// The caller may record or destroy its event at once, so a stream made for the purpose waits for it.
Result<std::unique_ptr<Work>> Card::follow_event(CUevent event) {
    BATON_LET(has_passed, has_finished(api().cuEventQuery(event), following));
    if (has_passed) return nullptr;
    CUstream stream = nullptr;
    BATON_CUDA(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0), following);
    auto work = api().checked(api().cuStreamWaitEvent(stream, event, 0), following).and_then([&] {
        return follow_stream(stream);
    });
    api().cuStreamDestroy(stream);
    return work;
}

}  // namespace baton::transfer::cuda
