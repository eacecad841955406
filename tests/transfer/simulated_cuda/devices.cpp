#include <sys/resource.h>

#include <array>
#include <cstdio>
#include <utility>

#include "transfer/simulated_cuda/state.hpp"

struct CUctx_st {
    int device;
};

namespace baton::simulated {
namespace {

std::array<CUctx_st, device_count> contexts{{{0}, {1}}};
thread_local std::array<CUcontext, 8> stack;
thread_local std::size_t depth = 0;

}  // namespace

std::mutex& driver_lock() {
    static std::mutex lock;
    return lock;
}

int current_device() { return depth == 0 ? -1 : stack.at(depth - 1)->device; }
CUcontext context_of(int device) { return &contexts.at(device); }

}  // namespace baton::simulated

using namespace baton::simulated;

// NOLINTBEGIN(readability-identifier-naming): the driver's names.

CUresult cuInit(unsigned /*flags*/) {
    // Each allocation holds a descriptor.
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) { return *text = "simulated error", CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = device_count, CUDA_SUCCESS; }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int room, CUdevice /*device*/) {
    std::snprintf(name, room, "Simulated device");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
    *value = 12;
    return attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    return *context = context_of(device), CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) { return stack.at(depth++) = context, CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) { return *context = stack.at(--depth), CUDA_SUCCESS; }
CUresult cuCtxGetStreamPriorityRange(int* lowest, int* highest) { return *lowest = 0, *highest = -1, CUDA_SUCCESS; }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
    std::swap(*mode, current);
    return CUDA_SUCCESS;
}

// NOLINTEND(readability-identifier-naming)
