#include "model/script_process.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <future>

#include "base/child_process.hpp"
#include "base/codec.hpp"
#include "base/error.hpp"

namespace baton::model {
namespace {

constexpr std::string_view sandbox_script =
#include "sandbox_script.inc"
    ;

struct AnswerHeader {
    bool refused = false;
    std::uint32_t length = 0;
};

constexpr std::size_t answer_header_bytes = 5;
constexpr std::uint32_t max_answer_bytes = 256 << 20;

std::unexpected<Error> ended() { return fail(Errc::unavailable, "its process ended"); }

Result<> wait_for(const Fd& socket, short event, Time deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd watched{.fd = socket.get(), .events = event};
    if (left.count() > 0 && poll(&watched, 1, static_cast<int>(left.count())) != 0) return {};
    return fail(Errc::timed_out, "it took too long");
}

/// Whether a call on a non-blocking socket moved bytes, or may do so later.
bool can_go_on(ssize_t result) { return result > 0 || (result < 0 && (errno == EAGAIN || errno == EINTR)); }

}  // namespace

Result<std::unique_ptr<ScriptProcess>> ScriptProcess::start(const std::filesystem::path& python, Time deadline) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        return fail_errno("cannot start its process");
    }
    std::unique_ptr<ScriptProcess> process(new ScriptProcess(Fd(ends[0])));
    const Fd childs_end(ends[1]);

    // The script arrives on standard input. -E and -P keep PYTHONPATH and the current directory out of its imports.
    const std::string loader = std::format("import sys; exec(sys.stdin.buffer.read({}))", sandbox_script.size());
    const ChildProcess::Options options{.command = {python.string(), "-E", "-P", "-c", loader, "baton-sandbox"},
                                        .input = childs_end.get(),
                                        .output = childs_end.get(),
                                        .own_group = true};
    std::promise<Result<>> started;
    auto outcome = started.get_future();
    process->parent_ = std::jthread([&options, started = std::move(started), &finished = process->finished_]() mutable {
        const auto child = ChildProcess::start(options);
        started.set_value(child ? Result<>() : fail(Errc::internal, "it needs Python: {}", child.error().message));
        finished.acquire();
    });
    BATON_TRY(outcome.get());
    BATON_TRY(process->write(sandbox_script, deadline));
    return process;
}

ScriptProcess::~ScriptProcess() { finished_.release(); }

Result<> ScriptProcess::send(std::string_view message, Time deadline) {
    BATON_TRY(write(codec::encode(static_cast<std::uint32_t>(message.size())), deadline));
    return write(message, deadline);
}

Result<std::string> ScriptProcess::receive(Time deadline) {
    BATON_LET(bytes, read(answer_header_bytes, deadline));
    const auto header = codec::decode<AnswerHeader>(bytes);
    if (!header || header->length > max_answer_bytes) {
        return fail(Errc::internal, "its process gave an answer that is garbled or too long");
    }
    BATON_LET(text, read(header->length, deadline));
    if (header->refused) return fail(Errc::invalid_argument, "{}", text);
    return std::move(text);
}

Result<> ScriptProcess::write(std::string_view bytes, Time deadline) {
    while (!bytes.empty()) {
        BATON_TRY(wait_for(socket_, POLLOUT, deadline));
        const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (!can_go_on(sent)) return ended();
        if (sent > 0) bytes.remove_prefix(sent);
    }
    return {};
}

Result<std::string> ScriptProcess::read(std::size_t count, Time deadline) {
    std::string bytes(count, '\0');
    for (std::size_t filled = 0; filled < count;) {
        BATON_TRY(wait_for(socket_, POLLIN, deadline));
        const ssize_t received = recv(socket_.get(), &bytes[filled], count - filled, MSG_DONTWAIT);
        if (!can_go_on(received)) return ended();
        if (received > 0) filled += received;
    }
    return bytes;
}

}  // namespace baton::model
