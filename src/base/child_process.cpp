#include "base/child_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"

namespace baton {
namespace {

/// Runs between fork and exec, so it calls only what is safe in a signal handler.
[[noreturn]] void become(const ChildProcess::Options& options, char* const* arguments, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(127);
    if (options.own_group) setpgid(0, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    if (options.input >= 0) dup2(options.input, STDIN_FILENO);
    if (options.output >= 0) dup2(options.output, STDOUT_FILENO);
    if (options.errors >= 0) dup2(options.errors, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    execv(arguments[0], arguments);
    _exit(127);
}

}  // namespace

Result<ChildProcess> ChildProcess::start(const Options& options) {
    const std::string& program = options.command.at(0);
    if (access(program.c_str(), X_OK) != 0) return fail_errno("cannot run " + program);
    std::vector<char*> arguments;
    arguments.reserve(options.command.size() + 1);
    for (const std::string& word : options.command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);

    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid < 0) return fail_errno("cannot start " + program);
    if (pid == 0) become(options, arguments.data(), parent);
    return ChildProcess(pid);
}

ChildProcess::~ChildProcess() {
    if (pid_ == 0) return;
    signal(SIGKILL);
    reap(0);
}

void ChildProcess::signal(int number) const {
    if (!status_) kill(pid_, number);
}

std::optional<int> ChildProcess::poll() { return reap(WNOHANG); }

int ChildProcess::wait() { return reap(0).value_or(127); }

std::optional<int> ChildProcess::reap(int flags) {
    int status = 0;
    if (!status_ && TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) == pid_) {
        status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return status_;
}

}  // namespace baton
