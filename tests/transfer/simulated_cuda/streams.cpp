#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <thread>

#include "transfer/cuda/job.hpp"
#include "transfer/simulated_cuda/state.hpp"

namespace baton::simulated {
namespace {

struct Queue {
    int device = 0;
    std::deque<std::function<bool()>> steps;  ///< Each says whether it could run.
    std::uint64_t finished = 0;
};

/// A point in a queue. Asking whether it has been reached lets one step run.
struct Point {
    std::shared_ptr<Queue> queue;
    std::uint64_t position = 0;

    [[nodiscard]] bool is_reached() const {
        if (!queue || queue->finished >= position) return true;
        if (queue->steps.front()()) {
            queue->steps.pop_front();
            ++queue->finished;
        }
        return false;
    }
};

CUresult fault = CUDA_SUCCESS;

}  // namespace
}  // namespace baton::simulated

using namespace baton::simulated;

struct CUstream_st {
    std::shared_ptr<Queue> queue = std::make_shared<Queue>(current_device());
};

struct CUevent_st {
    Point point;
};

namespace {

std::shared_ptr<Queue> queue_of(CUstream stream) {
    static auto& defaults = *new std::array<std::shared_ptr<Queue>, device_count>;
    if (stream != nullptr) return stream->queue;
    auto& queue = defaults.at(current_device());
    if (!queue) queue = std::make_shared<Queue>(current_device());
    return queue;
}

Point end_of(CUstream stream) {
    const std::scoped_lock lock(driver_lock());
    const auto queue = queue_of(stream);
    return {queue, queue->finished + queue->steps.size()};
}

CUresult enqueue(CUstream stream, std::function<bool()> step) {
    const std::scoped_lock lock(driver_lock());
    const auto queue = queue_of(stream);
    if (queue->device != current_device()) return CUDA_ERROR_INVALID_CONTEXT;
    queue->steps.push_back(std::move(step));
    return fault;
}

CUresult query(const Point& point) {
    const std::scoped_lock lock(driver_lock());
    return point.is_reached() ? fault : CUDA_ERROR_NOT_READY;
}

CUresult wait_for(const Point& point) {
    CUresult result = CUDA_ERROR_NOT_READY;
    while ((result = query(point)) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
    return result;
}

bool copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, int device, bool from_kernel) {
    if (bytes == 0) return true;
    std::byte* target = reach(to, bytes, device, from_kernel);
    const std::byte* source = reach(from, bytes, device, from_kernel);
    if (target == nullptr || source == nullptr) return fault = CUDA_ERROR_ILLEGAL_ADDRESS, true;
    std::memmove(target, source, bytes);
    return true;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the driver's names.

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned /*flags*/, int /*priority*/) {
    if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
    return *stream = new CUstream_st, CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) { return delete stream, CUDA_SUCCESS; }
CUresult cuStreamQuery(CUstream stream) { return query(end_of(stream)); }
CUresult cuStreamSynchronize(CUstream stream) { return wait_for(end_of(stream)); }

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
    return *context = context_of(end_of(stream).queue->device), CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
    return enqueue(stream, [point = event->point] { return point.is_reached(); });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned /*flags*/) {
    return enqueue(stream, [=] {
        return std::atomic_ref(*reinterpret_cast<cuuint32_t*>(reach(address, sizeof value, 0, true))) >= value;
    });
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) { return *event = new CUevent_st, CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) { return delete event, CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) { return event->point = end_of(stream), CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent event) { return query(event->point); }
CUresult cuEventSynchronize(CUevent event) { return wait_for(event->point); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
    return enqueue(stream, [=, device = current_device()] { return copy(to, from, bytes, device, false); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
    return enqueue(stream, [=] { return std::memset(reach(to, bytes, 0, false), value, bytes), true; });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    *module = nullptr;
    return std::string_view(static_cast<const char*>(image)).contains(".entry baton_copy") ? CUDA_SUCCESS
                                                                                           : CUDA_ERROR_INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
    *function = nullptr;
    return std::string_view(name) == "baton_copy" ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/// It works out each unit with the kernel's own arithmetic, and reads the job's lists only when its turn comes.
CUresult cuLaunchKernel(CUfunction /*function*/, unsigned blocks, unsigned /*y*/, unsigned /*z*/, unsigned threads,
                        unsigned /*threads_y*/, unsigned /*threads_z*/, unsigned /*shared*/, CUstream stream,
                        void** arguments, void** /*extra*/) {
    using namespace baton::transfer::cuda;
    const Job job = *static_cast<const Job*>(arguments[0]);
    if (blocks == 0 || job.lanes == 0 || threads % job.lanes != 0) return CUDA_ERROR_INVALID_VALUE;
    return enqueue(stream, [job, device = current_device()] {
        for (unsigned number = job.units; number-- > 0;) {
            const Unit unit = unit_of(job, job.to.origins, job.from.origins, number, fetch(job, number));
            copy(unit.to, unit.from, unit.bytes, device, true);
        }
        return true;
    });
}

// NOLINTEND(readability-identifier-naming)
