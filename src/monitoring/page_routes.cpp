#include <algorithm>
#include <boost/json/array.hpp>
#include <boost/json/serialize.hpp>
#include <filesystem>
#include <map>
#include <ranges>

#include "monitoring/record_json.hpp"
#include "monitoring/routes.hpp"

namespace baton::monitoring {
namespace {

namespace json = boost::json;

struct File {
    std::string_view name;
    std::string_view text;
};

constexpr File files[] = {
#include "page_files.inc"
};

/// With Trusted Types, even a mistake in the page's own scripts cannot turn a string into markup.
constexpr const char* policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

constexpr std::size_t open_rows = 8;
constexpr std::size_t ended_rows = 24;

http::Response response_for(const File& file) {
    const std::map<std::string, std::string> types{
        {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
    return {.body = std::string(file.text),
            .content_type = types.at(std::filesystem::path(file.name).extension()) + "; charset=utf-8",
            .headers = {{"Content-Security-Policy", policy}}};
}

/// Those that have been in progress longest, and then those that ended last.
json::array rows(const Recorder& recorder) {
    const Time now = Clock::now();
    json::array list;
    for (const Record* record : recorder.open() | std::views::values | std::views::take(open_rows)) {
        if (!record->offers) list.push_back(to_json(*record, now));
    }
    for (const auto& record : recorder.ended() | std::views::reverse | std::views::take(ended_rows)) {
        if (!record->offers) list.push_back(to_json(*record, now));
    }
    return list;
}

/// What the page shows beyond /cluster_info.
json::object state(const Sources& sources) {
    const cluster::ClusterView cluster = sources.cluster();
    json::object state;
    state["now"] = seconds(Clock::now().time_since_epoch());
    state["model"] = cluster.workers.empty() ? "" : cluster.workers.front()->model_name;
    json::object& totals = state["totals"].emplace_object();
    totals["open"] = sources.recorder.open().size();
    for (const auto& [name, total] : sources.recorder.metrics().totals()) totals[name] = total;
    json::array& links = state["links"].emplace_array();
    for (const Link& link : current_links(sources.node, sources.recorder, cluster)) {
        json::object& item = links.emplace_back(nullptr).emplace_object();
        item["prefill_worker"] = link.prefill_worker;
        item["decode_worker"] = link.decode_worker;
        item["transport"] = link.transport;
        item["bytes_per_second"] = link.bytes_per_second;
    }
    state["requests"] = rows(sources.recorder);
    return state;
}

}  // namespace

void mount_page(http::Server& server, const Sources& sources) {
    // These hold no data, and a browser must have them before it can ask for the key.
    for (const File& file : files) {
        server.route(
            "GET", file.name == "index.html" ? "/" : "/page/" + std::string(file.name),
            [response = response_for(file)](const http::Request&, http::Reply reply) { reply.send(response); },
            http::Access::open);
    }
    server.route("GET", "/page/state", [sources](const http::Request&, http::Reply reply) {
        reply.send({.body = json::serialize(state(sources))});
    });
}

}  // namespace baton::monitoring
