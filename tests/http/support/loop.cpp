#include "http/support/loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <future>

#include "http/client.hpp"

namespace baton::http::testing {

Loop::Loop(const ServerOptions& options) : io_(std::make_unique<boost::asio::io_context>()) {
    server = Server::bind(*io_, options).value();
    url_ = {options.host, server->port()};
    thread_ = std::jthread([this, guard = boost::asio::make_work_guard(*io_)] { io_->run(); });
}

Loop::~Loop() {
    run([&] { server.reset(); });
    io_->stop();
}

void Loop::run(const std::function<void()>& work) {
    std::packaged_task<void()> task(work);
    auto done = task.get_future();
    boost::asio::post(*io_, [task = std::move(task)]() mutable { task(); });
    done.get();
}

bool Loop::eventually(const std::function<bool()>& condition) {
    for (const Time deadline = Clock::now() + patience; Clock::now() < deadline;) {
        bool holds = false;
        run([&] { holds = condition(); });
        if (holds) return true;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return false;
}

Result<Response> Loop::fetch(const Request& request, Duration timeout) {
    std::promise<Result<Response>> promise;
    Call call;
    run([&] {
        call =
            http::fetch(*io_, url_, request, timeout, [&](Result<Response> got) { promise.set_value(std::move(got)); });
    });
    auto response = promise.get_future().get();
    run([&] { call = {}; });
    return response;
}

}  // namespace baton::http::testing
