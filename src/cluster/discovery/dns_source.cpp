#include <spdlog/spdlog.h>

#include <mutex>

#include "base/address.hpp"
#include "base/thread.hpp"
#include "cluster/discovery/source.hpp"

namespace baton::cluster {
namespace {

class DnsSource final : public WorkerSource {
public:
    DnsSource(EventLoop& loop, http::Url name, Duration interval, Listener listener)
        : name_(std::move(name)), interval_(interval), listener_(std::move(listener)), next_(loop) {
        way_back_->loop = &loop;
        look_up();
    }

    ~DnsSource() override {
        const std::scoped_lock lock(way_back_->mutex);
        way_back_->loop = nullptr;
    }

private:
    /// A lookup cannot be interrupted, and the process must not wait for one to end. So its thread is never joined,
    /// and may outlive the loop.
    struct WayBack {
        std::mutex mutex;
        EventLoop* loop = nullptr;
    };

    void look_up() {
        start_thread("baton-dns", [this, name = name_.authority(), back = way_back_, alive = std::weak_ptr(alive_)] {
            auto found = Address::resolve(name, 0);
            const std::scoped_lock lock(back->mutex);
            if (back->loop != nullptr) back->loop->post(alive, [this, found = std::move(found)] { take(found); });
        }).detach();
    }

    void take(const Result<std::vector<Address>>& found) {
        next_.set(interval_, [this] { look_up(); });
        const bool failed_before = std::exchange(failed_, !found);
        if (!found) {
            if (!failed_before) spdlog::warn("{}; keeping the workers last found there", found.error().message);
            return;
        }
        if (failed_before) spdlog::info("{} resolves again", name_.host);
        Urls urls;
        for (const Address& address : *found) urls.insert(http::Url{address.host(), address.port()}.to_string());
        listener_(std::move(urls));
    }

    http::Url name_;
    Duration interval_;
    Listener listener_;
    Alarm next_;
    bool failed_ = false;
    std::shared_ptr<WayBack> way_back_ = std::make_shared<WayBack>();
    std::shared_ptr<void> alive_ = std::make_shared<char>();
};

}  // namespace

std::unique_ptr<WorkerSource> follow_dns(EventLoop& loop, http::Url name, Duration interval,
                                         WorkerSource::Listener listener) {
    return std::make_unique<DnsSource>(loop, std::move(name), interval, std::move(listener));
}

}  // namespace baton::cluster
