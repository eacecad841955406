#include "monitoring/links.hpp"

namespace baton::monitoring {

void Links::measure(const generation::Started& start, Time now) {
    const double busy = start.phases.transfer_seconds;
    if (!start.remote_prefill || busy <= 0) return;
    const Link link{start.phases.prefill_worker, start.decode_worker, start.transport,
                    static_cast<double>(start.transferred_bytes) / busy, now};
    const bool is_new = links_.insert_or_assign({link.prefill_worker, link.decode_worker}, link).second;
    if (is_new) std::erase_if(links_, [now](const auto& entry) { return now - entry.second.measured > lifetime; });
}

std::vector<Link> Links::recent(Time now) const {
    std::vector<Link> links;
    for (const auto& [workers, link] : links_) {
        if (now - link.measured <= lifetime) links.push_back(link);
    }
    return links;
}

}  // namespace baton::monitoring
