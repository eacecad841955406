#include "measure/transfer/perf.hpp"

#include <boost/algorithm/hex.hpp>
#include <cstdio>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "base/child_process.hpp"
#include "base/fd.hpp"
#include "base/pipe.hpp"
#include "base/random.hpp"
#include "measure/transfer/tests.hpp"

namespace baton::perf {
namespace {

constexpr int longest_metadata_line = 1 << 20;

struct Hello {
    std::string metadata;
    Plan plan;
};

struct Welcome {};

Result<> write_metadata(const std::string& file, std::string_view metadata) {
    const std::string line = to_hex(metadata) + "\n";
    const auto write_to = [&](int descriptor) { return dprintf(descriptor, "%s", line.c_str()) >= 0; };
    if (file == "-") return write_to(STDOUT_FILENO) ? Result<>() : fail_errno("cannot write the metadata");
    // A new file has mode 0600 whatever the old one had, and appears whole.
    std::string draft = file + ".XXXXXX";
    const Fd descriptor(mkstemp(draft.data()));
    if (descriptor && write_to(descriptor.get()) && std::rename(draft.c_str(), file.c_str()) == 0) return {};
    auto error = fail_errno("cannot write " + file);
    if (descriptor) unlink(draft.c_str());
    return error;
}

Result<std::string> read_metadata(std::istream& input, const std::string& name) {
    if (!input) return fail_errno("cannot read " + name);
    std::string text;
    input >> std::setw(longest_metadata_line) >> text;
    if (text.empty() || text.size() % 2 != 0 || text.find_first_not_of("0123456789abcdef") != std::string::npos) {
        return fail(Errc::invalid_argument, "{} does not hold the line that `baton perf --listen` writes", name);
    }
    return boost::algorithm::unhex(text);
}

Result<> follow(Conversation& conversation) {
    BATON_LET(hello, conversation.hear<Hello>());
    if (const Result<> reached = conversation.connect(hello.metadata); !reached) {
        return fail(reached.error().code,
                    "cannot dial the other side back, which needs a --host that this one reaches: {}",
                    reached.error().message);
    }
    BATON_TRY(hello.plan.validate());
    BATON_TRY(conversation.say(Welcome{}));
    return hello.plan.moves_blocks() ? follow_blocks(conversation, hello.plan)
                                     : follow_messages(conversation, hello.plan);
}

Result<> drive(Agent agent, std::string_view metadata, const Plan& plan, const Reporter& report) {
    Conversation conversation(std::move(agent));
    BATON_TRY(conversation.connect(metadata));
    BATON_TRY(conversation.say(Hello{conversation.agent().metadata(), plan}));
    if (const auto welcome = conversation.hear<Welcome>(); !welcome) {
        return fail(welcome.error().code, "the listener did not start the test; can it reach this side's --host? ({})",
                    welcome.error().message);
    }
    return conversation.end((plan.moves_blocks() ? drive_blocks : drive_messages)(conversation, plan, report));
}

}  // namespace

Result<> listen(const AgentOptions& options, const std::string& metadata_file) {
    BATON_LET(agent, Agent::create(options));
    BATON_TRY(write_metadata(metadata_file, agent.metadata()));
    Conversation conversation(std::move(agent));
    return conversation.end(follow(conversation));
}

Result<> run_against(const AgentOptions& options, const std::string& metadata_file, const Plan& plan,
                     const Reporter& report) {
    BATON_TRY(plan.validate());
    std::ifstream file;
    if (metadata_file != "-") file.open(metadata_file);
    BATON_LET(metadata, read_metadata(metadata_file == "-" ? std::cin : file, metadata_file));
    BATON_LET(agent, Agent::create(options));
    return drive(std::move(agent), metadata, plan, report);
}

Result<> run_with_child(const AgentOptions& options, std::vector<std::string> listener, const Plan& plan,
                        const Reporter& report) {
    BATON_TRY(plan.validate());
    BATON_LET(agent, Agent::create(options));
    BATON_LET(pipe, Pipe::open());
    BATON_LET(child, ChildProcess::start({.command = std::move(listener), .output = pipe.writer()}));
    std::istringstream output(pipe.read_line());
    const auto metadata = read_metadata(output, "the peer's output");
    if (!metadata) return fail(Errc::unavailable, "the peer process ended with status {}", child.wait());
    return drive(std::move(agent), *metadata, plan, report);
}

}  // namespace baton::perf
