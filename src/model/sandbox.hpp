#pragma once

#include <boost/json/fwd.hpp>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "baton/result.hpp"

namespace baton::model {

class ScriptProcess;

struct SandboxOptions {
    std::filesystem::path python = environment::python();
    Duration timeout = std::chrono::seconds(10);  ///< For one question.
    Duration start_timeout = std::chrono::seconds(30);
};

/// A Python function that answers questions in a child process, which starts when it is first needed and is replaced if
/// it dies or hangs. Any thread but the I/O thread, as calls block and take turns.
class Sandbox {
public:
    /// `job` names the work in errors, such as "the chat template". python/baton/sandbox.py explains the next three.
    Sandbox(std::string job, std::string_view script, std::string_view entry, const boost::json::object& arguments,
            SandboxOptions options);
    ~Sandbox();

    /// Errc::internal if it cannot start. The next call tries again.
    Result<> wait_until_ready();

    /// Errc::invalid_argument, with its words alone, if the function raised. Errc::unavailable if the question killed
    /// the process, and Errc::timed_out if it took too long.
    Result<std::string> ask(const boost::json::value& question);

private:
    Result<> ensure_ready();

    std::string job_;
    std::string setup_;
    SandboxOptions options_;
    std::mutex mutex_;
    std::unique_ptr<ScriptProcess> process_;
};

}  // namespace baton::model
