#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "baton/result.hpp"

namespace baton {

/// A process that cannot outlive its parent: the kernel kills it when the *thread* that started it ends, and the
/// destructor kills and reaps it. One thread at a time.
class ChildProcess {
public:
    struct Options {
        std::vector<std::string> command;  ///< The program's path, then its arguments.
        int input = -1;                    ///< Descriptors for its standard streams; inherited if -1.
        int output = -1;
        int errors = -1;
        bool own_group = false;  ///< Keeps the terminal's Ctrl-C from reaching it.
    };

    static Result<ChildProcess> start(const Options& options);

    ChildProcess(ChildProcess&& other) noexcept : pid_(std::exchange(other.pid_, 0)), status_(other.status_) {}
    ChildProcess& operator=(ChildProcess&&) = delete;
    ~ChildProcess();

    [[nodiscard]] pid_t pid() const { return pid_; }
    void signal(int number) const;

    /// Its exit status once it has ended, where a signal counts as 128 plus its number.
    std::optional<int> poll();
    int wait();

private:
    explicit ChildProcess(pid_t pid) : pid_(pid) {}
    std::optional<int> reap(int flags);

    pid_t pid_;
    std::optional<int> status_;
};

}  // namespace baton
