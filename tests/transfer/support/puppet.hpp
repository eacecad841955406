#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/child_process.hpp"
#include "base/fd.hpp"
#include "transfer/support/orders.hpp"

namespace baton::test {

/// An agent in another process. Unless it was killed, it must exit cleanly when this is destroyed, so that a crash or
/// a sanitizer's report there fails the test. Calls throw if it has died. One thread at a time.
class Puppet {
public:
    /// `wrapper` is a command that runs the program named after it.
    explicit Puppet(AgentOptions options, std::vector<std::string> wrapper = {});
    ~Puppet();

    Answer ask(const Order& order);

    std::string metadata(std::string peer = {}) { return ask(order::Describe{std::move(peer)}).bytes; }
    std::string look(RegionId region) { return ask(order::Look{region}).bytes; }
    std::vector<Message> receive(std::size_t count) { return ask(order::Receive{count}).messages; }

    /// Returns once every thread has stopped.
    void pause();
    void resume();
    void kill();
    [[nodiscard]] pid_t pid() const { return process_->pid(); }

private:
    Fd socket_;
    std::optional<ChildProcess> process_;
};

}  // namespace baton::test
