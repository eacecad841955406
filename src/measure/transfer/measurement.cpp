#include "measure/transfer/measurement.hpp"

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <format>

namespace baton::perf {
namespace {

double messages_per_second(const Measurement& measurement) {
    return measurement.blocks * 1e9 / measurement.timings.typical_ns();
}

boost::json::object settings(const Plan& plan, const Measurement& measurement) {
    boost::json::object all{
        {"size", measurement.size}, {"warm_up", plan.rounds.warm_up}, {"rounds", plan.rounds.timed}};
    if (!plan.moves_blocks()) {
        all["round_ms"] = plan.rounds.milliseconds;
        return all;
    }
    all.insert({{"op", measurement.operation},
                {"blocks", measurement.blocks},
                {"pool", plan.workload.pool_bytes},
                {"misalign", plan.workload.misalign},
                {"memory", plan.memory},
                {"small_pages", plan.small_pages},
                {"poll_ms", plan.poll_milliseconds}});
    return all;
}

std::string readable_time(double nanoseconds) {
    if (nanoseconds < 1e3) return std::format("{:.1f} ns", nanoseconds);
    if (nanoseconds < 1e6) return std::format("{:.2f} us", nanoseconds / 1e3);
    return std::format("{:.2f} ms", nanoseconds / 1e6);
}

constexpr std::string_view columns = "{:<16} {:>9} {:>8} {:>12} {:>11} {:>11} {:>11} {:>11}";

}  // namespace

std::string to_json(const Plan& plan, const Measurement& measurement) {
    const Timings& timings = measurement.timings;
    const boost::json::object percentiles{{"min", timings.percentile_ns(0)},      {"p50", timings.percentile_ns(50)},
                                          {"p90", timings.percentile_ns(90)},     {"p99", timings.percentile_ns(99)},
                                          {"p99.9", timings.percentile_ns(99.9)}, {"max", timings.percentile_ns(100)}};
    return boost::json::serialize(boost::json::object{
        {"test", plan.test},
        {"transport", measurement.transport},
        {"path", measurement.path},
        {"latency_ns", timings.typical_ns()},
        {"messages_per_second", messages_per_second(measurement)},
        {"bytes_per_second", messages_per_second(measurement) * measurement.size},
        {"percentiles_ns", percentiles},
        {"rounds_ns", boost::json::array(timings.rounds().begin(), timings.rounds().end())},
        {"settings", settings(plan, measurement)},
    });
}

std::string table_heading(const Plan& plan) {
    const char* timed = plan.times_latency() ? "one way" : "a message";
    return std::format(columns, "path", "bytes", "GB/s", plan.moves_blocks() ? "blocks/s" : "messages/s",
                       plan.moves_blocks() ? "a transfer" : timed, "p50", "p99", "max");
}

std::string table_row(const Measurement& measurement) {
    const Timings& timings = measurement.timings;
    const double rate = messages_per_second(measurement);
    return std::format(columns, measurement.path + " " + measurement.operation, measurement.size,
                       std::format("{:.3f}", rate * measurement.size / 1e9), std::format("{:.0f}", rate),
                       readable_time(timings.typical_ns()), readable_time(timings.percentile_ns(50)),
                       readable_time(timings.percentile_ns(99)), readable_time(timings.percentile_ns(100)));
}

}  // namespace baton::perf
