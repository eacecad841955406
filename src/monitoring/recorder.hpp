#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "cluster/messages.hpp"
#include "monitoring/links.hpp"
#include "monitoring/request_metrics.hpp"

namespace baton::monitoring {

/// Follows a process's requests: it counts them, logs a line for each, and keeps the records of the latest. It must
/// outlive the tickets and handlers that it returns. I/O thread only.
class Recorder final : public generation::Observer {
public:
    static constexpr std::size_t records_kept = 1000;

    generation::Ticket observe(Time arrived, generation::Request request, generation::Sink sink,
                               const generation::Generate& generate) override;
    void note_unserved(std::string id, Time arrived, Outcome outcome) override;

    /// Wraps the handlers of a prompt that is read for another worker. Its record ends when both are destroyed.
    void observe_prefill(const scheduling::Fetch& wanted, std::function<void(cluster::Offer)>& on_offer,
                         generation::Sink& on_error);

    /// In the order in which they ended. These never change, so any thread may read them.
    [[nodiscard]] const std::deque<std::shared_ptr<const Record>>& ended() const { return ended_; }
    /// By serial number.
    [[nodiscard]] const std::map<std::uint64_t, const Record*>& open() const { return open_; }

    [[nodiscard]] const RequestMetrics& metrics() const { return metrics_; }
    [[nodiscard]] const Links& links() const { return links_; }

private:
    class Trace;

    RequestMetrics metrics_;
    Links links_;
    std::map<std::uint64_t, const Record*> open_;
    std::deque<std::shared_ptr<const Record>> ended_;
    std::uint64_t last_serial_ = 0;
};

}  // namespace baton::monitoring
