#include "cli/supervisor.hpp"

#include <boost/json/parse.hpp>
#include <csignal>
#include <cstdio>
#include <map>
#include <print>
#include <ranges>
#include <thread>

#include "cli/pipe.hpp"

namespace baton::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration grace_to_end = 3s;

bool on_terminal() { return isatty(STDERR_FILENO) == 1; }

}  // namespace

Supervisor::Supervisor(std::filesystem::path log_folder, std::string api_key)
    : log_folder_(std::move(log_folder)), api_key_(std::move(api_key)) {}

Supervisor::~Supervisor() {
    clear_progress();
    for (ChildNode& node : nodes_) node.process().signal(SIGTERM);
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
    if (url_.host == "0.0.0.0" || url_.host == "::") url_.host = url_.host == "::" ? "::1" : "127.0.0.1";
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
    return loop_.run();
}

void Supervisor::tick() {
    if (auto alive = check_children(); !alive) {
        loop_.post([this, alive] { loop_.stop(alive); });
        return;
    }
    const auto again = [this] { alarm_.set(ready_ ? 250ms : 50ms, [this] { tick(); }); };
    if (ready_ && joined_.size() + 1 == nodes_.size()) {
        again();
        return;
    }
    http::Request request{.path = "/cluster_info"};
    if (!api_key_.empty()) request.headers.push_back({"Authorization", "Bearer " + api_key_});
    call_ = http::fetch(loop_.io(), url_, request, 2s, [this, again](const Result<http::Response>& response) {
        on_cluster_info(response);
        again();
    });
}

Result<> Supervisor::check_children() {
    for (ChildNode& node : nodes_) {
        const auto status = node.process().poll();
        if (!status) continue;
        // One that never got as far as joining would only fail again.
        if (!ready_ || joined_.erase(node.process().pid()) == 0) return std::unexpected(node.explain(*status));
        std::println(stderr, "{}\nStarting {} again.", node.explain(*status).message, node.name());
        BATON_TRY(node.start());
    }
    return {};
}

void Supervisor::on_cluster_info(const Result<http::Response>& response) {
    bool serving = false;
    std::map<pid_t, std::string> devices;
    if (response && response->status == 200) {
        const boost::json::value info = boost::json::parse(response->body);
        serving = info.at("is_ready").as_bool();
        for (const auto& worker : info.at("workers").as_array()) {
            devices[worker.at("pid").to_number<pid_t>()] = worker.at("device").as_string();
        }
    }
    std::string loading;
    std::string placement;
    for (ChildNode& worker : nodes_ | std::views::drop(1)) {
        if (const auto listed = devices.find(worker.process().pid()); listed != devices.end()) {
            joined_.insert(listed->first);
            placement += std::format("{}{} on {}", placement.empty() ? "" : "; ", worker.name(), listed->second);
        } else {
            loading += (loading.empty() ? "" : ", ") + worker.name();
        }
    }
    if (ready_) return;
    ready_ = serving && loading.empty();
    if (ready_) {
        show_ready(placement);
    } else {
        show_progress(loading.empty() ? "the router to load the tokenizer" : loading + " to load the model");
    }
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
        "Baton is serving on {0} (ready in {1:.1f} s). Workers: {4}.\nLogs are in {2}. Ctrl-C stops it. Try:\n\n"
        "  curl {0}/v1/chat/completions -H 'Content-Type: application/json'{3} \\\n"
        R"(    -d '{{"messages": [{{"role": "user", "content": "Why is the sky blue?"}}], "max_tokens": 100}}')"
        "\n",
        url_.to_string(), seconds(Clock::now() - started_), log_folder_.string(),
        api_key_.empty() ? "" : R"( -H "Authorization: Bearer $BATON_API_KEY")", placement);
    std::fflush(stdout);
}

}  // namespace baton::cli
