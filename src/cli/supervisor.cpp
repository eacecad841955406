#include "cli/supervisor.hpp"

#include <boost/json/parse.hpp>
#include <csignal>
#include <cstdio>
#include <map>
#include <print>
#include <ranges>
#include <thread>

#include "base/address.hpp"
#include "base/pipe.hpp"

namespace baton::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration grace_to_end = 3s;
constexpr Duration poll_interval = 250ms;
/// A worker that the router has lost, or knows to be stuck, is killed after this.
constexpr Duration grace_to_recover = 10s;
constexpr int most_false_starts = 3;

bool on_terminal() { return isatty(STDERR_FILENO) == 1; }

}  // namespace

Supervisor::Supervisor(std::filesystem::path log_folder, std::string api_key)
    : log_folder_(std::move(log_folder)), api_key_(std::move(api_key)) {}

Supervisor::~Supervisor() {
    clear_progress();
    for (ChildNode& node : nodes_) {
        node.process().signal(SIGTERM);
        node.process().signal(SIGINT);
    }
    const Time deadline = Clock::now() + grace_to_end;
    for (ChildNode& node : nodes_) {
        while (!node.process().poll() && Clock::now() < deadline) std::this_thread::sleep_for(5ms);
    }
}

Result<> Supervisor::start_router(std::vector<std::string> command) {
    BATON_LET(output, Pipe::open());
    ChildNode router("router", std::move(command), log_folder_);
    BATON_TRY(router.start(output.writer()));
    const std::string line = output.read_line();
    if (line.empty()) return std::unexpected(router.explain(router.process().wait()));
    nodes_.push_back(std::move(router));
    BATON_LET(url, http::parse_url(line.substr(line.rfind(' ') + 1)));
    url_ = url;
    url_.host = local_host_for(url.host);
    return {};
}

Result<> Supervisor::start_worker(std::string name, std::vector<std::string> command) {
    command.insert(command.end(), {"--join", url_.to_string()});
    ChildNode worker(std::move(name), std::move(command), log_folder_);
    BATON_TRY(worker.start());
    nodes_.push_back(std::move(worker));
    return {};
}

Result<> Supervisor::run() {
    tick();
    return loop_.run([this] {
        draining_ = true;
        nodes_.front().process().signal(SIGTERM);
        tick();
    });
}

void Supervisor::tick() {
    if (draining_) {
        call_ = {};
        if (nodes_.front().process().poll()) return loop_.stop();
        return alarm_.set(10ms, [this] { tick(); });
    }
    if (auto alive = check_children(); !alive) {
        loop_.post([this, alive] { loop_.stop(alive); });
        return;
    }
    const auto again = [this] { alarm_.set(ready_ ? poll_interval : 50ms, [this] { tick(); }); };
    http::Request request{.path = "/cluster_info"};
    if (!api_key_.empty()) request.headers.push_back({"Authorization", "Bearer " + api_key_});
    call_ = http::fetch(loop_.io(), url_, request, 2s, [this, again](const Result<http::Response>& response) {
        on_cluster_info(response);
        again();
    });
}

Result<> Supervisor::check_children() {
    for (ChildNode& node : nodes_) {
        node.rotate_log();
        const auto status = node.process().poll();
        if (!status) continue;
        Record& record = records_[&node];
        record = {.false_starts = record.has_joined ? 0 : record.false_starts + 1};
        if (!ready_ || &node == &nodes_.front() || record.false_starts == most_false_starts) {
            return std::unexpected(node.explain(*status));
        }
        std::println(stderr, "{}\nStarting {} again.", node.explain(*status).message, node.name());
        BATON_TRY(node.start());
    }
    return {};
}

void Supervisor::on_cluster_info(const Result<http::Response>& response) {
    // A router that does not answer says nothing against its workers.
    if (!response || response->status != 200) return;
    const boost::json::value info = boost::json::parse(response->body);
    const bool serving = info.at("is_ready").as_bool();
    std::map<pid_t, const boost::json::value*> entries;
    for (const auto& entry : info.at("workers").as_array()) entries[entry.at("pid").to_number<pid_t>()] = &entry;

    std::string loading;
    std::string placement;
    for (ChildNode& worker : nodes_ | std::views::drop(1)) {
        const boost::json::value* entry = entries[worker.process().pid()];
        if (entry != nullptr) {
            records_[&worker].has_joined = true;
            placement += std::format("{}{} on {}", placement.empty() ? "" : "; ", worker.name(),
                                     entry->at("device").as_string().c_str());
        } else {
            loading += (loading.empty() ? "" : ", ") + worker.name();
        }
        watch_for_hang(worker, entry != nullptr && entry->at("state") != "stuck");
    }
    if (ready_) return;
    ready_ = serving && loading.empty();
    if (ready_) {
        show_ready(placement);
    } else {
        show_progress(loading.empty() ? "the router to load the tokenizer" : loading + " to load the model");
    }
}

/// It counts polls and not time, so that a machine that was asleep does not blame its workers.
void Supervisor::watch_for_hang(ChildNode& worker, bool is_well) {
    Record& record = records_[&worker];
    record.polls_unwell = is_well || !record.has_joined || !ready_ ? 0 : record.polls_unwell + 1;
    if (record.polls_unwell != grace_to_recover / poll_interval) return;
    std::println(stderr, "{} has hung, so it is killed.", worker.name());
    worker.process().signal(SIGKILL);
}

void Supervisor::show_progress(const std::string& waiting_for) {
    const Time now = Clock::now();
    if (on_terminal()) {
        std::print(stderr, "\r\033[K[{:.1f} s] waiting for {}", seconds(now - started_), waiting_for);
    } else if (waiting_for != shown_ || now - shown_at_ > 10s) {
        std::println(stderr, "[{:.1f} s] waiting for {}", seconds(now - started_), waiting_for);
        shown_at_ = now;
    }
    shown_ = waiting_for;
}

void Supervisor::clear_progress() {
    if (!std::exchange(shown_, "").empty() && on_terminal()) std::fputs("\r\033[K", stderr);
}

void Supervisor::show_ready(const std::string& placement) {
    clear_progress();
    std::println(
        "Baton is serving on {0} (ready in {1:.1f} s). Workers: {4}.\n"
        "Open that address in a browser to watch it. Logs are in {2}. Ctrl-C stops it. Try:\n\n"
        "  curl {0}/v1/chat/completions -H 'Content-Type: application/json'{3} \\\n"
        R"(    -d '{{"messages": [{{"role": "user", "content": "Why is the sky blue?"}}], "max_tokens": 100}}')"
        "\n",
        url_.to_string(), seconds(Clock::now() - started_), log_folder_.string(),
        api_key_.empty() ? "" : R"( -H "Authorization: Bearer $BATON_API_KEY")", placement);
    std::fflush(stdout);
}

}  // namespace baton::cli
