#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <variant>
#include <vector>

#include "cluster/event_loop.hpp"
#include "scheduling/scheduler.hpp"
#include "worker/watchdog.hpp"

namespace baton::worker {

using generation::Range;
using generation::Token;
using scheduling::JobId;

/// What a chunk is checked by. It covers the range too, so the right bytes in the wrong place do not pass.
std::uint64_t checksum(Range range, std::span<const std::byte> bytes);

/// The thread that runs a worker's scheduler and model. Calls go in as functions, and what the scheduler has to tell
/// comes back on the I/O thread, a step's worth at a time. Both queues are bounded by the scheduler's own limits.
class Engine final : private scheduling::Outputs {
public:
    struct Told {
        JobId job;
        generation::Event event;
    };
    struct StartFetch {
        JobId job;
        std::uint64_t fetch;
        scheduling::Fetch wanted;
    };
    struct StopFetch {
        JobId job;
    };
    struct ChangeSource {
        JobId job;
    };
    struct Distrust {
        JobId job;
    };
    struct Offered {
        JobId job;
        Range range;
        std::span<const std::byte> bytes;
        std::uint64_t checksum;
    };
    using News = std::variant<Told, StartFetch, StopFetch, ChangeSource, Distrust, Offered, scheduling::Load>;
    using Command = std::move_only_function<void(scheduling::Scheduler&)>;

    Engine(cluster::EventLoop& loop, const scheduling::Capacity& capacity, generation::Runner& runner,
           std::span<std::byte> offers);

    /// Warms the model up on the engine's thread, and waits for that. `on_news` is not called once this is destroyed.
    Result<scheduling::Load> start(std::function<void(News)> on_news);

    /// Runs `command` between two steps. Any thread.
    void post(Command command);

    /// What it is doing, for a watchdog. Any thread.
    [[nodiscard]] const Pulse& pulse() const { return pulse_; }

private:
    void on_event(JobId job, generation::Event event) override;
    void start_fetch(JobId job, std::uint64_t fetch, scheduling::Fetch wanted) override;
    void stop_fetch(JobId job) override;
    void change_source(JobId job) override;
    void distrust_source(JobId job) override;
    void offer(JobId job, Range range, std::span<const std::byte> bytes) override;
    void before_compute(std::optional<double> expected_seconds) override;

    void run(const std::stop_token& stop);
    void publish(bool idle);

    cluster::EventLoop& loop_;
    std::shared_ptr<std::function<void(News)>> on_news_;
    scheduling::Scheduler scheduler_;
    std::vector<News> news_;
    std::uint32_t published_requests_ = 0;
    std::uint32_t published_waiting_ = 0;
    Time load_published_;
    Pulse pulse_;

    std::mutex mutex_;
    std::condition_variable_any commanded_;
    std::vector<Command> commands_;
    std::jthread thread_;
};

}  // namespace baton::worker
