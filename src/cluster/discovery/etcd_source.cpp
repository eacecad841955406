#include <spdlog/spdlog.h>

#include "cluster/discovery/etcd_client.hpp"
#include "cluster/discovery/etcd_entries.hpp"
#include "cluster/discovery/source.hpp"

namespace baton::cluster {
namespace {

/// Changes that come closer together than this are read with one list.
constexpr std::chrono::milliseconds gathering_time{100};

/// A watch only says when to list again. No revision is remembered, so compaction, a restart and a restored backup
/// need no care. A watch cannot tell a quiet etcd from a lost one, so each is replaced after a lease's time.
class EtcdSource final : public WorkerSource {
public:
    EtcdSource(EventLoop& loop, const ClusterKey& key, const EtcdSettings& settings, InService in_service,
               Listener listener)
        : etcd_(loop, settings.endpoints),
          entries_(key, settings.cluster_name),
          watch_period_(settings.lease_seconds),
          in_service_(std::move(in_service)),
          listener_(std::move(listener)),
          next_watch_(loop),
          next_list_(loop) {
        watch();
    }

private:
    void watch() {
        watching_ = etcd_.watch(entries_.prefix(), watch_period_, [this] { list_soon(); }, [this] { watch_later(); });
        // This is what finds out that the endpoint does not answer.
        list_soon();
    }

    void watch_later() {
        watching_ = {};
        next_watch_.set(EtcdClient::retry_delay, [this] { watch(); });
    }

    void list_soon() {
        stale_ = true;
        if (std::exchange(busy_, true)) return;
        next_list_.set(gathering_time, [this] {
            stale_ = false;
            listing_ = etcd_.list(entries_.prefix(), std::bind_front(&EtcdSource::on_list, this));
        });
    }

    void on_list(const Result<EtcdReply>& reply) {
        busy_ = false;
        if (!reply) return watch_later();
        if (stale_) list_soon();

        std::erase_if(urls_, std::not_fn(in_service_));
        std::size_t foreign = 0;
        for (const std::string& value : reply->values) {
            if (auto url = entries_.url_in(value)) {
                urls_.insert(std::move(*url));
            } else {
                ++foreign;
            }
        }
        if (!std::exchange(had_foreign_, foreign > 0) && foreign > 0) {
            spdlog::warn("ignoring what was not written with this cluster key: {} of the entries under {} in etcd",
                         foreign, entries_.prefix());
        }
        listener_(urls_);
    }

    EtcdClient etcd_;
    EtcdEntries entries_;
    std::chrono::seconds watch_period_;
    InService in_service_;
    Listener listener_;
    Urls urls_;
    bool had_foreign_ = false;

    http::Call watching_;
    http::Call listing_;
    Alarm next_watch_;
    Alarm next_list_;
    bool busy_ = false;   ///< A list is due or under way.
    bool stale_ = false;  ///< There was news after it was asked for.
};

}  // namespace

std::unique_ptr<WorkerSource> follow_etcd(EventLoop& loop, const ClusterKey& key, const EtcdSettings& settings,
                                          WorkerSource::InService in_service, WorkerSource::Listener listener) {
    return std::make_unique<EtcdSource>(loop, key, settings, std::move(in_service), std::move(listener));
}

}  // namespace baton::cluster
