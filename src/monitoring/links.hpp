#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "generation/event.hpp"

namespace baton::monitoring {

/// The last hand-off between two workers.
struct Link {
    std::string prefill_worker;
    std::string decode_worker;
    std::string transport;
    double bytes_per_second = 0;
    Time measured;
};

/// The pairs of workers that have lately handed off.
class Links {
public:
    static constexpr std::chrono::minutes lifetime{10};

    void measure(const generation::Started& start, Time now);

    /// In the order of their workers' ids.
    [[nodiscard]] std::vector<Link> recent(Time now) const;

private:
    std::map<std::pair<std::string, std::string>, Link> links_;
};

}  // namespace baton::monitoring
