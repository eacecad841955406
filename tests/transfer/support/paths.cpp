#include "transfer/support/paths.hpp"

#include <atomic>
#include <thread>

namespace baton::test {

AgentOptions Path::options(std::string agent) const {
    return {.name = std::move(agent), .host = host, .transports = {transport}, .encryption = encryption};
}

std::vector<Path> all_paths() {
    return {{.label = "ring", .transport = "shm", .name = "shm-ring"},
            {.label = "mapped", .transport = "shm", .name = "shm-mapped", .allocated = true},
            {.label = "tcp", .transport = "tcp", .name = "tcp"},
            {.label = "tls", .transport = "tcp", .name = "tcp-tls", .encryption = Encryption::always},
            {.label = "ipv6", .transport = "tcp", .name = "tcp", .allocated = true, .host = "::1"}};
}

std::vector<Path> tcp_paths() {
    auto paths = all_paths();
    std::erase_if(paths, [](const Path& path) { return path.transport != "tcp"; });
    return paths;
}

std::vector<Path> path_named(std::string_view label) {
    const auto paths = all_paths();
    return {*std::ranges::find(paths, label, &Path::label)};
}

void PrintTo(const Path& path, std::ostream* out) { *out << path.label; }

std::string_view outcome(const Result<>& result) { return outcome<void>(result); }
std::string_view outcome(const Answer& answer) { return answer.error ? to_string(answer.error->code) : "done"; }

void OnPath::SetUp() {
    auto agent = Agent::create(GetParam().options("near"));
    if (!agent && GetParam().host == "::1") GTEST_SKIP() << "this machine has no IPv6: " << agent.error().message;
    near = must(std::move(agent));
    far.emplace(GetParam().options("far"));
    peer = must(near->connect(far->metadata()));
    must(peer->flush().wait());
}

Buffer OnPath::near_buffer(std::size_t size, Access access) {
    return make_buffer(*near, {size, GetParam().allocated, access}, 100'000);
}

Span OnPath::far_region(std::size_t size, Access access, std::string audience) {
    const bool allocated = GetParam().allocated || access == Access::put_short;
    const Answer added = far->ask(order::AddRegion{size, allocated, access, std::move(audience)});
    return {added.region, 0, size};
}

testing::AssertionResult OnPath::works(Peer& through) {
    const Span remote = far_region(20 * kib);
    const Buffer out = near_buffer(remote.length);
    const Buffer back = near_buffer(remote.length);
    const Result<> moved = through.write({out.all()}, {remote}).wait().and_then([&] {
        return through.read({back.all()}, {remote}).wait();
    });
    if (!moved) return testing::AssertionFailure() << moved.error().message;
    return testing::AssertionResult(back.text() == out.text()) << difference(back.text(), out.text());
}

void OnPath::midway(const Buffer& destination, const std::function<void()>& start,
                    const std::function<void()>& interrupt) {
    // The agent's thread is kept in a callback, so that bytes move only a slice at a time, when we say so.
    const auto held = std::make_shared<std::atomic<int>>(0);
    const auto hold = [held, test_thread = std::this_thread::get_id()](auto&&...) {
        if (std::this_thread::get_id() != test_thread && ++*held == 1) held->wait(1);
    };
    for (; *held == 0; std::this_thread::sleep_for(1ms)) peer->flush({.on_end = hold}).detach();

    const std::string first_bytes(destination.text().substr(0, 8));
    start();
    EXPECT_TRUE(eventually([&] { return near->progress(), !destination.text().starts_with(first_bytes); }));
    interrupt();
    ++*held;
    held->notify_one();
}

}  // namespace baton::test
