#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/child_process.hpp"
#include "base/clock.hpp"

namespace baton::cli {

/// A router or worker that `serve` runs, with its log file. Destroying it kills the process.
class ChildNode {
public:
    ChildNode(std::string name, std::vector<std::string> command, const std::filesystem::path& log_folder);

    /// Starts it, or starts it again. Its standard output goes to `output`, or else to the log.
    Result<> start(int output = -1);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::filesystem::path& log() const { return log_; }
    [[nodiscard]] ChildProcess& process() { return *process_; }

    /// Once the log is large, moves it to NAME.log.1, in place of the one before.
    void rotate_log() const;

    /// Why it ended with `status`: its own last error, or else the end of its log.
    [[nodiscard]] Error explain(int status) const;

private:
    std::string name_;
    std::vector<std::string> command_;
    std::filesystem::path log_;
    std::optional<ChildProcess> process_;
};

/// Makes a private folder for one run's logs, and removes all but the last few of those whose run has ended.
Result<std::filesystem::path> make_log_folder();

}  // namespace baton::cli
