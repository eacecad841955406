#include "transfer/support/puppet.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/environment.hpp"
#include "transfer/support/host.hpp"

namespace baton::test {

Puppet::Puppet(AgentOptions options, std::vector<std::string> wrapper) {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    socket_ = Fd(ends[0]);
    wrapper.push_back(environment::executable().replace_filename("transfer_puppet"));
    process_.emplace(must(ChildProcess::start({.command = std::move(wrapper), .input = Fd(ends[1]).get()})));
    ask(order::Start{std::move(options)});
}

Puppet::~Puppet() {
    if (!process_) return;
    resume();
    socket_ = {};
    EXPECT_TRUE(eventually([&] { return process_->poll().has_value(); })) << "the puppet hangs at exit";
    EXPECT_EQ(process_->poll().value_or(0), 0) << "the puppet's exit status";
}

Answer Puppet::ask(const Order& order) {
    send_order(socket_.get(), order);
    auto answer = receive_answer(socket_.get());
    if (!answer) throw std::runtime_error("the puppet has died");
    return std::move(*answer);
}

void Puppet::pause() {
    process_->signal(SIGSTOP);
    siginfo_t stopped{};
    EXPECT_EQ(waitid(P_PID, pid(), &stopped, WSTOPPED), 0);
}

void Puppet::resume() { process_->signal(SIGCONT); }

void Puppet::kill() { process_.reset(); }

}  // namespace baton::test
