#include <deque>
#include <vector>

#include "cluster/discovery/source.hpp"

namespace baton::cluster {
namespace {

class FixedList final : public WorkerSource {
public:
    FixedList(EventLoop& loop, const std::vector<http::Url>& listed, Listener listener) : start_(loop) {
        Urls urls;
        for (const http::Url& url : listed) urls.insert(url.to_string());
        start_.set({}, std::bind_front(std::move(listener), std::move(urls)));
    }

private:
    Alarm start_;
};

class AllSources final : public WorkerSource {
public:
    AllSources(EventLoop& loop, const ClusterKey& key, const DiscoverySettings& settings, InService in_service,
               Listener listener)
        : listener_(std::move(listener)) {
        sources_.push_back(std::make_unique<FixedList>(loop, settings.listed, new_part()));
        for (const http::Url& name : settings.dns_names) {
            sources_.push_back(follow_dns(loop, name, from_seconds(settings.dns_interval_seconds), new_part()));
        }
        if (!settings.etcd.endpoints.empty()) {
            sources_.push_back(follow_etcd(loop, key, settings.etcd, std::move(in_service), new_part()));
        }
    }

private:
    Listener new_part() {
        return [this, &part = parts_.emplace_back()](Urls urls) {
            part = std::move(urls);
            report();
        };
    }

    void report() {
        Urls all;
        for (const Urls& part : parts_) all.insert(part.begin(), part.end());
        if (all != reported_) listener_(reported_ = std::move(all));
    }

    Listener listener_;
    std::deque<Urls> parts_;  ///< What each source said last.
    Urls reported_;
    std::vector<std::unique_ptr<WorkerSource>> sources_;
};

}  // namespace

std::unique_ptr<WorkerSource> follow_all(EventLoop& loop, const ClusterKey& key, const DiscoverySettings& settings,
                                         WorkerSource::InService in_service, WorkerSource::Listener listener) {
    return std::make_unique<AllSources>(loop, key, settings, std::move(in_service), std::move(listener));
}

}  // namespace baton::cluster
