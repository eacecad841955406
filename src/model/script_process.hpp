#pragma once

#include <filesystem>
#include <memory>
#include <semaphore>
#include <string>
#include <string_view>
#include <thread>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "baton/result.hpp"

namespace baton::model {

/// A child process that runs python/baton/sandbox.py, where the protocol is described. After any failure but
/// Errc::invalid_argument, which is the script's own refusal, it is of no more use. One thread at a time.
class ScriptProcess {
public:
    static Result<std::unique_ptr<ScriptProcess>> start(const std::filesystem::path& python, Time deadline);
    ~ScriptProcess();

    Result<> send(std::string_view message, Time deadline);
    Result<std::string> receive(Time deadline);

private:
    explicit ScriptProcess(Fd socket) : socket_(std::move(socket)) {}

    Result<> write(std::string_view bytes, Time deadline);
    Result<std::string> read(std::size_t count, Time deadline);

    Fd socket_;
    std::binary_semaphore finished_{0};
    std::jthread parent_;  ///< A child dies with the thread that started it, and a caller's thread may be short-lived.
};

}  // namespace baton::model
