#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "cli/child_node.hpp"
#include "cluster/event_loop.hpp"
#include "http/client.hpp"

namespace baton::cli {

/// Runs a router and its workers as child processes: waits until they serve, starts a worker again if it dies or
/// hangs, and ends them all when it ends.
class Supervisor {
public:
    Supervisor(std::filesystem::path log_folder, std::string api_key);
    Supervisor(const Supervisor&) = delete;
    Supervisor& operator=(const Supervisor&) = delete;
    ~Supervisor();

    /// Returns once the router listens. `command` is the arguments of `baton`.
    Result<> start_router(std::vector<std::string> command);
    Result<> start_worker(std::string name, std::vector<std::string> command);

    /// Until a signal, or a failure that it cannot mend. After SIGTERM the router first finishes its requests.
    Result<> run();

private:
    void tick();
    Result<> check_children();
    void on_cluster_info(const Result<http::Response>& response);
    void watch_for_hang(ChildNode& worker, bool is_well);
    void show_progress(const std::string& waiting_for);
    void clear_progress();
    void show_ready(const std::string& placement);

    std::filesystem::path log_folder_;
    std::string api_key_;
    std::list<ChildNode> nodes_;  ///< The router is first.
    http::Url url_;

    cluster::EventLoop loop_;
    cluster::Alarm alarm_{loop_};
    http::Call call_;
    Time started_ = Clock::now();
    bool ready_ = false;
    bool draining_ = false;
    struct Record {
        bool has_joined = false;  ///< Since it was last started.
        int false_starts = 0;     ///< In a row.
        int polls_unwell = 0;     ///< In a row.
    };
    std::map<const ChildNode*, Record> records_;
    std::string shown_;
    Time shown_at_;
};

}  // namespace baton::cli
