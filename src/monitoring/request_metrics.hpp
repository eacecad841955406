#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "monitoring/record.hpp"

namespace prometheus {
struct MetricFamily;
}

namespace baton::monitoring {

/// The counters and histograms of a process's requests. No label takes a value from a client. I/O thread only.
class RequestMetrics {
public:
    RequestMetrics();
    ~RequestMetrics();

    /// Each is called when the record has just learnt of that.
    void count_start(const Record& record);
    void count_end(const Record& record);
    void count_offer(std::uint32_t tokens, std::uint64_t bytes);
    void count_move();

    /// `gap` is the time since the token before, unless this is the first of its choice.
    void count_token(std::optional<double> gap);

    /// Some of the counters, by short names.
    [[nodiscard]] std::vector<std::pair<std::string_view, double>> totals() const;

    [[nodiscard]] std::vector<prometheus::MetricFamily> collect() const;

private:
    struct Series;
    std::unique_ptr<Series> series_;
};

}  // namespace baton::monitoring
