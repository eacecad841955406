#pragma once

#include <cuda.h>

#include "base/error.hpp"
#include "base/shared_library.hpp"

// The header turns some of these names into versioned ones, here and wherever they are used.
// clang-format off
#define BATON_CUDA_CALLS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDriverGetVersion) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
    X(cuCtxGetStreamPriorityRange) X(cuThreadExchangeStreamCaptureMode) X(cuPointerGetAttributes) \
    X(cuMemGetAddressRange) X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemsetD8Async) X(cuMemcpyAsync) \
    X(cuIpcGetMemHandle) X(cuIpcOpenMemHandle) X(cuIpcCloseMemHandle) X(cuModuleLoadData) X(cuModuleGetFunction) \
    X(cuLaunchKernel) X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuStreamQuery) X(cuStreamSynchronize) \
    X(cuStreamGetCtx) X(cuStreamWaitEvent) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) \
    X(cuEventSynchronize)
// clang-format on

namespace baton::transfer::cuda {

/// NVIDIA's driver, which is loaded at run time so that Baton works without it. Any thread.
struct Api {
    /// Loads and starts the driver on the first call.
    static const Result<Api>& load();

    /// The address of any other of its functions, or null.
    [[nodiscard]] void* find(const char* name) const { return library.address_of(name); }

    /// "cannot `action`: " and the driver's words, unless `result` is a success.
    Result<> checked(CUresult result, std::string_view action) const;

    SharedLibrary library;
    // NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): it declares the driver's own names.
#define BATON_DECLARE(name) decltype(&::name) name = nullptr;
    BATON_CUDA_CALLS(BATON_DECLARE)
#undef BATON_DECLARE
    // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
};

/// Only once Api::load() has succeeded.
inline const Api& api() { return *Api::load(); }

/// Makes a context current on this thread, and then puts back the caller's.
class Current {
public:
    explicit Current(CUcontext context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

private:
    /// In any other mode, our calls would spoil a graph that another thread is capturing.
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool pushed_;
};

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
// NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers.
inline std::byte* pointer_to(CUdeviceptr address) { return reinterpret_cast<std::byte*>(address); }

}  // namespace baton::transfer::cuda

/// Calls the driver, and returns "cannot `action`: ..." from the calling function if that fails.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `call` starts with a member's name.
#define BATON_CUDA(call, action) BATON_TRY(transfer::cuda::api().checked(transfer::cuda::api().call, action))
