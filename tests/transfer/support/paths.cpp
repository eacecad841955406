#include "transfer/support/paths.hpp"

#include <atomic>
#include <cstdlib>
#include <thread>

#include "transfer/support/device_memory.hpp"

namespace baton::test {

AgentOptions Path::options(std::string agent) const {
    return {.name = std::move(agent), .host = host, .transports = {transport}, .encryption = encryption};
}

std::vector<Path> library_paths() {
    const char* library = std::getenv("BATON_TEST_LIBRARY");
    if (library == nullptr) return {};
    return {{.label = library, .transport = library, .name = library}};
}

std::vector<Path> host_paths() {
    std::vector<Path> paths{{.label = "ring", .transport = "shm", .name = "shm-ring"},
                            {.label = "mapped", .transport = "shm", .name = "shm-mapped", .allocated = true},
                            {.label = "tcp", .transport = "tcp", .name = "tcp"},
                            {.label = "tls", .transport = "tcp", .name = "tcp-tls", .encryption = Encryption::always},
                            {.label = "ipv6", .transport = "tcp", .name = "tcp", .allocated = true, .host = "::1"}};
    paths.append_range(library_paths());
    return paths;
}

std::vector<Path> device_paths() {
    const order::OnDevice exposed;
    return {{.label = "cuda_ipc", .transport = "cuda", .name = "cuda-ipc", .device = exposed},
            {.label = "cuda_bounce", .transport = "cuda", .name = "cuda-bounce", .device = {{Exposure::region}}},
            {.label = "cuda_ring", .transport = "shm", .name = "shm-ring", .device = exposed},
            {.label = "cuda_tls",
             .transport = "tcp",
             .name = "tcp-tls",
             .encryption = Encryption::always,
             .device = exposed}};
}

std::vector<Path> all_paths() {
    auto paths = host_paths();
    paths.append_range(device_paths());
    return paths;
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
    if (const std::string lack = GetParam().device ? lack_of_devices() : ""; !lack.empty()) GTEST_SKIP() << lack;
    auto agent = Agent::create(GetParam().options("near"));
    if (!agent && GetParam().host == "::1") GTEST_SKIP() << "this machine has no IPv6: " << agent.error().message;
    near = must(std::move(agent));
    far.emplace(GetParam().options("far"));
    peer = must(near->connect(far->metadata()));
    must(peer->flush().wait());
}

Buffer OnPath::near_buffer(std::size_t size, Access access) {
    return make_buffer(*near, {size, GetParam().allocated, access, {}, GetParam().device}, 100'000);
}

Span OnPath::far_region(std::size_t size, Access access, std::string audience) {
    const bool allocated = GetParam().allocated || access == Access::put_short;
    const Answer added = far->ask(order::AddRegion{size, allocated, access, std::move(audience), GetParam().device});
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

void OnPath::expect_both_ways(const Buffer& local, const Side& here, const Span& remote, const Side& there) {
    std::string near_model(local.text());
    std::string far_model = far->look(remote.region);

    must(peer->read(here.list, there.list).wait());
    scatter_into(near_model, here.spans, gathered(far_model, there.spans));
    EXPECT_EQ(difference(local.text(), near_model), "");

    local.fill(here.spans.size());
    must(peer->write(here.list, there.list).wait());
    scatter_into(far_model, there.spans, gathered(local.text(), here.spans));
    EXPECT_EQ(difference(far->look(remote.region), far_model), "");
}

std::vector<Span> OnPath::at_length(const Span& whole) {
    if (GetParam().transport != "cuda") return {whole};
    std::vector<Span> spans(128 * kib);
    const std::uint64_t length = whole.length / spans.size();
    for (std::size_t i = 0; i < spans.size(); ++i) spans[i] = {whole.region, (i ^ 1) * length, length};
    return spans;
}

void OnPath::midway(const Buffer& destination, const std::function<void()>& start,
                    const std::function<void()>& interrupt) {
    // The agent's thread is kept in a callback, so that bytes move only a slice at a time, when we say so.
    const auto held = std::make_shared<std::atomic<int>>(0);
    const auto hold = [held, test_thread = std::this_thread::get_id()](auto&&...) {
        if (std::this_thread::get_id() != test_thread && ++*held == 1) held->wait(1);
    };
    for (; *held == 0; std::this_thread::sleep_for(1ms)) peer->flush({.on_end = hold}).detach();

    const std::string first_bytes(destination.text(8));
    start();
    EXPECT_TRUE(eventually([&] { return near->progress(), destination.text(8) != first_bytes; }));
    interrupt();
    ++*held;
    held->notify_one();
}

}  // namespace baton::test
