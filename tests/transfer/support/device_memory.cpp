#include "transfer/support/device_memory.hpp"

#include <atomic>

#include "transfer/cuda/card.hpp"
#include "transfer/support/host.hpp"

namespace baton::test {
namespace {

using namespace transfer::cuda;

Card& card(int ordinal = 0) { return *must(Card::open(ordinal)); }
void expect(CUresult result) { must(api().checked(result, "use the device")); }

CUstream new_stream() {
    CUstream stream = nullptr;
    expect(api().cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
    return stream;
}

}  // namespace

std::string lack_of_devices(int wanted) {
    if (const Result<Api>& driver = Api::load(); !driver) return driver.error().message;
    int count = 0;
    expect(api().cuDeviceGetCount(&count));
    return count >= wanted ? "" : std::format("it needs {} devices", wanted);
}

transfer::DriverMemory allocate_on_device(std::size_t size, bool pooled, int ordinal) {
    const Current current(card(ordinal).context());
    CUdeviceptr start = 0;
    if (pooled) {
        expect(reinterpret_cast<decltype(&cuMemAllocAsync)>(api().find("cuMemAllocAsync"))(&start, size, nullptr));
        expect(api().cuStreamSynchronize(nullptr));
    } else {
        expect(api().cuMemAlloc(&start, size));
    }
    const auto release = [ordinal](void* memory) {
        const Current then(card(ordinal).context());
        api().cuMemFree(address_of(memory));
    };
    return {{pointer_to(start), release}, size};
}

void copy_now(void* to, const void* from, std::size_t size) {
    const Current current(card().context());
    static CUstream_st* const stream = new_stream();
    expect(api().cuMemcpyAsync(address_of(to), address_of(from), size, stream));
    expect(api().cuStreamSynchronize(stream));
}

HeldStream::HeldStream(bool is_default, std::span<std::byte> to, const std::byte* from) : flag_(must(card().pin(4))) {
    const Current current(card().context());
    CUstream stream = is_default ? nullptr : new_stream();
    stream_ = stream;
    std::ranges::fill(flag_.bytes(), std::byte{});
    const auto wait_for = reinterpret_cast<decltype(&cuStreamWaitValue32)>(api().find("cuStreamWaitValue32_v2"));
    expect(wait_for(stream, address_of(flag_.start.get()), 1, CU_STREAM_WAIT_VALUE_GEQ));
    expect(api().cuMemcpyAsync(address_of(to.data()), address_of(from), to.size(), stream));
}

HeldStream::~HeldStream() {
    release();
    const Current current(card().context());
    api().cuStreamSynchronize(static_cast<CUstream>(stream_));
    if (stream_ != nullptr) api().cuStreamDestroy(static_cast<CUstream>(stream_));
}

void HeldStream::with_event(const std::function<void(void*)>& use) const {
    const Current current(card().context());
    CUevent event = nullptr;
    expect(api().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    expect(api().cuEventRecord(event, static_cast<CUstream>(stream_)));
    use(event);
    expect(api().cuEventDestroy(event));
}

void HeldStream::release() const { std::atomic_ref(*reinterpret_cast<std::uint32_t*>(flag_.start.get())) = 1; }

}  // namespace baton::test
