#include "cluster/discovery/registration.hpp"

#include <spdlog/spdlog.h>

#include "cluster/discovery/etcd_entries.hpp"

namespace baton::cluster {
namespace {

constexpr std::chrono::seconds time_to_withdraw{1};
constexpr double renewals_in_a_lease = 3;

}  // namespace

Registration::Registration(EventLoop& loop, const ClusterKey& key, const EtcdSettings& settings,
                           const std::string& worker_id, const std::string& url)
    : etcd_(loop, settings.endpoints), url_(url), lease_seconds_(settings.lease_seconds), next_(loop) {
    const EtcdEntries entries(key, settings.cluster_name);
    key_ = entries.prefix() + worker_id;
    value_ = entries.value_for(url);
    renew();
}

void Registration::renew() {
    const auto on_reply = [this](const Result<EtcdReply>& reply) {
        if (!reply) return renew_after(EtcdClient::retry_delay);
        lease_ = reply->seconds_to_live > 0 ? reply->lease : 0;
        // With no lease, the entry would outlive this worker.
        lease_ == 0 ? renew_after(EtcdClient::retry_delay) : write();
    };
    call_ = lease_ == 0 ? etcd_.grant(lease_seconds_, on_reply) : etcd_.keep_alive(lease_, on_reply);
}

void Registration::write() {
    call_ = etcd_.ensure(key_, value_, lease_, [this](const Result<EtcdReply>& reply) {
        if (!reply) return renew_after(EtcdClient::retry_delay);
        if (std::exchange(announced_lease_, lease_) != lease_) spdlog::info("registered {} in etcd as {}", url_, key_);
        renew_after(from_seconds(lease_seconds_ / renewals_in_a_lease));
    });
}

void Registration::renew_after(Duration delay) {
    next_.set(delay, [this] { renew(); });
}

void Registration::withdraw(std::function<void()> done) {
    const auto end = [this, done = std::move(done)] {
        call_ = {};
        done();
    };
    next_.set(lease_ == 0 ? Duration() : time_to_withdraw, end);
    call_ = lease_ == 0 ? http::Call() : etcd_.revoke(lease_, [this, end](const auto&) { next_.set({}, end); });
}

}  // namespace baton::cluster
