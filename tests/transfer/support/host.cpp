#include "transfer/support/host.hpp"

#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "transfer/support/device_memory.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the sanitizers' own name.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace baton::test {
namespace {

std::size_t heap_bytes() {
    if (__sanitizer_get_current_allocated_bytes != nullptr) return __sanitizer_get_current_allocated_bytes();
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

Buffer register_new(Agent& agent, const order::AddRegion& wanted) {
    if (wanted.allocated) return {nullptr, must(agent.allocate(wanted.size, wanted.access, wanted.peer))};
    if (const auto& device = wanted.device) {
        const auto memory = allocate_on_device(device->lead + wanted.size, device->pooled, device->ordinal);
        return {memory.start, must(agent.register_device_memory(memory.bytes().subspan(device->lead), wanted.access,
                                                                wanted.peer, device->exposure))};
    }
    const auto memory = std::make_shared_for_overwrite<std::byte[]>(wanted.size);
    return {memory, must(agent.register_memory({memory.get(), wanted.size}, wanted.access, wanted.peer))};
}

void overwrite(const Buffer& buffer, const std::function<void(std::span<std::byte>)>& write) {
    const std::span<std::byte> bytes = buffer.region.bytes();
    if (!is_device_region(buffer.id())) return write(bytes);
    buffer.seen.resize(bytes.size());
    write(std::as_writable_bytes(std::span(buffer.seen)));
    copy_now(bytes.data(), buffer.seen.data(), bytes.size());
}

}  // namespace

std::string_view Buffer::text(std::size_t limit) const {
    const std::span<std::byte> bytes = region.bytes().first(std::min(limit, region.bytes().size()));
    if (!is_device_region(id())) return text_of(bytes);
    copy_now(seen.data(), bytes.data(), bytes.size());
    return {seen.data(), bytes.size()};
}

void Buffer::fill(std::uint64_t seed) const {
    overwrite(*this, [seed](std::span<std::byte> bytes) { fill_pattern(bytes, seed); });
}

void Buffer::mark() const { overwrite(*this, test::mark); }

Buffer make_buffer(Agent& agent, const order::AddRegion& wanted, std::uint64_t salt) {
    Buffer buffer = register_new(agent, wanted);
    buffer.fill(salt + buffer.id());
    // Peers learn of it by ways that the thread sanitizer cannot see, but it does see the agent's lock.
    agent.progress();
    return buffer;
}

std::vector<Message> receive_messages(Agent& agent, std::size_t count) {
    std::vector<Message> messages;
    const auto keep = [&](const Notification& arrived) {
        messages.push_back({std::string(arrived.peer), std::string(arrived.message)});
    };
    must(agent.receive(keep));
    while (messages.size() < count && must(agent.receive(keep, patience)) > 0) {
    }
    return messages;
}

Result<> move_many(Peer& peer, Span local, Span remote, int count) {
    const SpanList here{local};
    const SpanList there{remote};
    std::vector<Transfer> batch;
    for (; count > 0; batch.clear()) {
        for (; count > 0 && batch.size() < 100; --count) {
            batch.push_back(count % 2 == 0 ? peer.read(here, there) : peer.write(here, there));
        }
        for (Transfer& transfer : batch) BATON_TRY(transfer.wait());
    }
    return {};
}

bool eventually(const std::function<bool()>& holds) {
    for (const Time deadline = Clock::now() + patience; Clock::now() < deadline;) {
        if (holds()) return true;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return false;
}

Footprint own_footprint() {
    Footprint footprint{
        .heap_bytes = heap_bytes(), .dev_shm_bytes = std::filesystem::space("/dev/shm").capacity, .pid = getpid()};
    footprint.descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) footprint.shared_mappings += line.contains("memfd:baton");
    return footprint;
}

std::optional<std::uint64_t> switches_if_asleep(pid_t process) {
    std::optional<std::uint64_t> switches;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/task")) {
        std::ifstream status(thread.path() / "status");
        std::string line;
        if (!std::getline(status, line) || !line.ends_with("baton-transfer")) continue;
        while (std::getline(status, line)) {
            if (line.starts_with("State:") && !line.contains("sleeping")) return std::nullopt;
            if (line.contains("ctxt_switches:"))
                switches = switches.value_or(0) + std::stoull(line.substr(line.find('\t')));
        }
    }
    return switches;
}

}  // namespace baton::test
