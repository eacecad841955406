#include "model/backend.hpp"

#include <llama.h>
#include <spdlog/spdlog.h>

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <mutex>
#include <utility>
#include <vector>

namespace baton::model {
namespace {

constexpr std::size_t errors_kept = 4;

thread_local std::vector<std::string> recent_errors;

void log_line(ggml_log_level level, const char* text, void* /*user_data*/) {
    if (level != GGML_LOG_LEVEL_ERROR && !spdlog::should_log(spdlog::level::debug)) return;
    std::string line = boost::trim_copy(std::string(text));
    if (line.empty()) return;
    spdlog::debug("llama.cpp: {}", line);
    if (level != GGML_LOG_LEVEL_ERROR) return;
    if (recent_errors.size() == errors_kept) recent_errors.erase(recent_errors.begin());
    recent_errors.push_back(std::move(line));
}

}  // namespace

void start_backend() {
    static std::once_flag once;
    std::call_once(once, [] { llama_log_set(log_line, nullptr); });
}

std::string take_backend_errors() {
    if (recent_errors.empty()) return "no cause given";
    return boost::join(std::exchange(recent_errors, {}), "; ");
}

}  // namespace baton::model
