#include "model/sandbox.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"
#include "model/script_process.hpp"

namespace baton::model {
namespace {

namespace json = boost::json;

Result<std::string> exchange(ScriptProcess& process, std::string_view message, Time deadline) {
    BATON_TRY(process.send(message, deadline));
    return process.receive(deadline);
}

}  // namespace

Sandbox::Sandbox(std::string job, std::string_view script, std::string_view entry, const json::object& arguments,
                 SandboxOptions options)
    : job_(std::move(job)),
      setup_(json::serialize(json::object{{"script", script}, {"entry", entry}, {"arguments", arguments}})),
      options_(std::move(options)) {}

Sandbox::~Sandbox() = default;

Result<> Sandbox::wait_until_ready() {
    const std::scoped_lock lock(mutex_);
    return ensure_ready();
}

Result<std::string> Sandbox::ask(const json::value& question) {
    const std::string message = json::serialize(question);
    const std::scoped_lock lock(mutex_);
    for (bool may_retry = process_ != nullptr;; may_retry = false) {
        BATON_TRY(ensure_ready());
        auto answer = exchange(*process_, message, later(Clock::now(), options_.timeout));
        if (answer || answer.error().code == Errc::invalid_argument) return answer;
        process_.reset();
        // It may have died long ago, through no fault of this question.
        if (may_retry && answer.error().code == Errc::unavailable) continue;
        return fail(answer.error().code, "{} failed: {}", job_, answer.error().message);
    }
}

Result<> Sandbox::ensure_ready() {
    if (process_) return {};
    const auto started = [&]() -> Result<> {
        const Time deadline = later(Clock::now(), options_.start_timeout);
        BATON_LET(process, ScriptProcess::start(options_.python, deadline));
        BATON_TRY(exchange(*process, setup_, deadline));
        process_ = std::move(process);
        return {};
    }();
    if (started) return {};
    return fail(Errc::internal, "cannot prepare {} with {}: {}", job_, options_.python.string(),
                started.error().message);
}

}  // namespace baton::model
