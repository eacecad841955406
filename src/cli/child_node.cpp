#include "cli/child_node.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>
#include <ranges>
#include <set>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"

namespace baton::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t tail_lines = 15;
constexpr std::size_t runs_kept = 10;
constexpr std::uintmax_t max_log_bytes = 16 << 20;
constexpr int signal_status = 128;

}  // namespace

ChildNode::ChildNode(std::string name, std::vector<std::string> command, const fs::path& log_folder)
    : name_(std::move(name)), command_(std::move(command)), log_(log_folder / (name_ + ".log")) {
    command_.insert(command_.begin(), environment::executable());
}

Result<> ChildNode::start(int output) {
    const Fd log(open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    if (!log) return fail_errno("cannot write " + log_.string());
    BATON_LET(
        started,
        ChildProcess::start(
            {.command = command_, .output = output >= 0 ? output : log.get(), .errors = log.get(), .own_group = true}));
    process_.emplace(std::move(started));
    return {};
}

/// The process appends, so it goes on at the start. A line that it writes during the copy may be lost.
void ChildNode::rotate_log() const {
    std::error_code error;
    if (fs::file_size(log_, error) < max_log_bytes || error) return;
    fs::copy_file(log_, log_.string() + ".1", fs::copy_options::overwrite_existing, error);
    fs::resize_file(log_, 0, error);
}

Error ChildNode::explain(int status) const {
    std::deque<std::string> tail;
    std::ifstream in(log_);
    for (std::string line; std::getline(in, line);) {
        tail.push_back(line);
        if (tail.size() > tail_lines) tail.pop_front();
    }
    constexpr std::string_view prefix = "error: ";
    if (status < signal_status && !tail.empty() && tail.back().starts_with(prefix)) {
        return {Errc::unavailable, tail.back().substr(prefix.size())};
    }
    std::string message = status > signal_status
                              ? std::format("{} was ended by a signal: {}", name_, strsignal(status - signal_status))
                              : std::format("{} ended with status {}", name_, status);
    if (status == signal_status + SIGKILL) message += ". If nobody killed it, memory ran out: lower --kv-tokens";
    message += std::format(". The end of {}:", log_.string());
    for (const std::string& line : tail) message += "\n  " + line;
    return {Errc::unavailable, message};
}

Result<fs::path> make_log_folder() {
    const fs::path runs = environment::state_folder() / "logs";
    std::error_code error;
    fs::create_directories(runs, error);

    // A folder's name is its start time, a dot, and the id of its process.
    std::set<fs::path> ended;
    for (const fs::path& folder : fs::directory_iterator(runs, error)) {
        if (!fs::exists("/proc/" + folder.extension().string().erase(0, 1), error)) ended.insert(folder);
    }
    for (const fs::path& folder : ended | std::views::reverse | std::views::drop(runs_kept))
        fs::remove_all(folder, error);

    const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
    fs::path folder = runs / std::format("{:%Y%m%d-%H%M%S}.{}", now, getpid());
    if (mkdir(folder.c_str(), 0700) != 0) return fail_errno("cannot make the log folder " + folder.string());
    return folder;
}

}  // namespace baton::cli
