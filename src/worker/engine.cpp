#include "worker/engine.hpp"

#include <xxhash.h>

#include <future>
#include <utility>

namespace baton::worker {
namespace {

constexpr std::chrono::milliseconds load_interval{100};

}  // namespace

std::uint64_t checksum(Range range, std::span<const std::byte> bytes) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), std::uint64_t{range.begin} << 32 | range.end);
}

Engine::Engine(cluster::EventLoop& loop, const scheduling::Capacity& capacity, generation::Runner& runner,
               std::span<std::byte> offers)
    : loop_(loop), scheduler_(capacity, runner, *this, offers, Clock::now) {}

Result<scheduling::Load> Engine::start(std::function<void(News)> on_news) {
    on_news_ = std::make_shared<std::function<void(News)>>(std::move(on_news));
    std::promise<Result<scheduling::Load>> warmed;
    auto outcome = warmed.get_future();
    post([warmed = std::move(warmed)](scheduling::Scheduler& scheduler) mutable {
        warmed.set_value(scheduler.warm_up().transform([&] { return scheduler.load(); }));
    });
    thread_ = std::jthread(std::bind_front(&Engine::run, this));
    pthread_setname_np(thread_.native_handle(), "baton-engine");
    return outcome.get();
}

void Engine::post(Command command) {
    {
        const std::scoped_lock lock(mutex_);
        commands_.push_back(std::move(command));
    }
    commanded_.notify_one();
}

void Engine::run(const std::stop_token& stop) {
    bool busy = true;
    while (!stop.stop_requested()) {
        std::vector<Command> commands;
        {
            std::unique_lock lock(mutex_);
            // Built against an old glibc, the wait converts to the system clock, where Time::max() overflows into the
            // past.
            const Time wake = std::min(scheduler_.wake_time(), later(Clock::now(), Duration::max()));
            pulse_.rest();
            if (!busy) commanded_.wait_until(lock, stop, wake, [this] { return !commands_.empty(); });
            pulse_.begin(0.0);
            commands.swap(commands_);
        }
        for (Command& command : commands) std::exchange(command, nullptr)(scheduler_);
        busy = scheduler_.step();
        publish(!busy);
    }
}

void Engine::publish(bool idle) {
    const scheduling::Load load = scheduler_.load();
    const Time now = Clock::now();
    if (idle || load.active_requests != published_requests_ || load.waiting_requests != published_waiting_ ||
        now - load_published_ > load_interval) {
        published_requests_ = load.active_requests;
        published_waiting_ = load.waiting_requests;
        load_published_ = now;
        news_.emplace_back(load);
    }
    if (news_.empty()) return;
    loop_.post(on_news_, [handler = on_news_.get(), news = std::exchange(news_, {})]() mutable {
        for (News& item : news) (*handler)(std::move(item));
    });
}

void Engine::on_event(JobId job, generation::Event event) { news_.emplace_back(Told{job, std::move(event)}); }

void Engine::start_fetch(JobId job, std::uint64_t fetch, scheduling::Fetch wanted) {
    news_.emplace_back(StartFetch{job, fetch, std::move(wanted)});
}

void Engine::stop_fetch(JobId job) { news_.emplace_back(StopFetch{job}); }

void Engine::change_source(JobId job) { news_.emplace_back(ChangeSource{job}); }

void Engine::distrust_source(JobId job) { news_.emplace_back(Distrust{job}); }

void Engine::offer(JobId job, Range range, std::span<const std::byte> bytes) {
    news_.emplace_back(Offered{job, range, bytes, checksum(range, bytes)});
}

void Engine::before_compute(std::optional<double> expected_seconds) {
    publish(false);
    pulse_.begin(expected_seconds);
}

}  // namespace baton::worker
