#include <boost/json/serialize.hpp>
#include <future>
#include <list>

#include "http/error_response.hpp"
#include "monitoring/record_json.hpp"
#include "monitoring/routes.hpp"

namespace baton::monitoring {
namespace {

constexpr std::string_view one_request_path = "/perf_metrics/";
constexpr std::size_t max_waiting_readers = 16;

using Records = std::vector<std::shared_ptr<const Record>>;

std::string list_of(const Records& records, Time now) {
    std::string json = "[";
    for (const auto& record : records) {
        if (json.size() > 1) json += ',';
        json += boost::json::serialize(to_json(*record, now));
    }
    return json + ']';
}

/// Copies those in progress, which still change.
Records records_of(std::string_view id, const Recorder& recorder) {
    Records found;
    for (const auto& record : recorder.ended()) {
        if (record->id == id) found.push_back(record);
    }
    for (const auto& [serial, record] : recorder.open()) {
        if (record->id == id && found.size() < 2 * Recorder::records_kept) {
            found.push_back(std::make_shared<const Record>(*record));
        }
    }
    return found;
}

}  // namespace

/// Writes records on another thread, one list at a time: the longest takes longer than a stream's token may wait.
class MetricsRoutes::Writer {
public:
    explicit Writer(cluster::EventLoop& loop) : loop_(loop) {}

    void send(Records records, http::Reply reply) {
        if (readers_.size() == max_waiting_readers) {
            return reply.send(http::error_response({Errc::would_block, "too many clients are reading /perf_metrics"}));
        }
        readers_.emplace_back(std::move(records), std::move(reply));
        if (readers_.size() == 1) write_next();
    }

private:
    struct Reader {
        Records records;
        http::Reply reply;
    };

    void write_next() {
        writing_ = std::async(std::launch::async, [this, &records = readers_.front().records] {
            loop_.post([this, json = list_of(records, Clock::now())]() mutable {
                readers_.front().reply.send({.body = std::move(json)});
                readers_.pop_front();
                if (!readers_.empty()) write_next();
            });
        });
    }

    cluster::EventLoop& loop_;
    std::list<Reader> readers_;
    std::future<void> writing_;
};

MetricsRoutes::MetricsRoutes(cluster::EventLoop& loop, http::Server& server, const cluster::FrontSettings& settings,
                             const Sources& sources)
    : writer_(std::make_unique<Writer>(loop)) {
    server.route("GET", "/metrics", [sources](const http::Request&, http::Reply reply) {
        reply.send({.body = scrape(sources.node, sources.recorder, sources.cluster()),
                    .content_type = "text/plain; version=0.0.4; charset=utf-8"});
    });

    const bool may_show = server.is_loopback() || !settings.api_key.empty() || settings.no_api_key;
    const auto show = [&recorder = sources.recorder, may_show, writer = writer_.get()](const http::Request& request,
                                                                                       http::Reply reply) {
        if (!may_show) {
            return reply.send(http::error_response(
                {Errc::denied, "off loopback a worker shows its requests only with --api-key or --no-api-key"}));
        }
        if (!request.path.starts_with(one_request_path)) {
            return writer->send({std::from_range, recorder.ended()}, std::move(reply));
        }
        Records records = records_of(std::string_view(request.path).substr(one_request_path.size()), recorder);
        if (records.empty())
            return reply.send(http::error_response({Errc::not_found, "no recent request has that id"}));
        writer->send(std::move(records), std::move(reply));
    };
    server.route("GET", "/perf_metrics", show);
    server.route("GET", std::string(one_request_path) + '*', show);
}

MetricsRoutes::~MetricsRoutes() = default;

}  // namespace baton::monitoring
