#include "transfer/cuda/api.hpp"

#include <dlfcn.h>

#include <boost/preprocessor/stringize.hpp>

namespace baton::transfer::cuda {
namespace {

constexpr int oldest_version = 12000;

Result<Api> start_driver() {
    Api loaded{dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)};
    if (loaded.library == nullptr) {
        return fail(Errc::unavailable, "no NVIDIA driver ({}); install it, or start the container with its GPUs",
                    dlerror());
    }
    bool complete = true;
#define BATON_FIND(name)                                                                          \
    loaded.name = reinterpret_cast<decltype(loaded.name)>(loaded.find(BOOST_PP_STRINGIZE(name))); \
    complete &= loaded.name != nullptr;
    BATON_CUDA_CALLS(BATON_FIND)
#undef BATON_FIND
    int version = 0;
    if (!complete || loaded.cuDriverGetVersion(&version) != CUDA_SUCCESS || version < oldest_version) {
        return fail(Errc::unavailable, "the NVIDIA driver is too old; install one for CUDA 12 or later");
    }
    BATON_TRY(loaded.checked(loaded.cuInit(0), "start the NVIDIA driver (see nvidia-smi and CUDA_VISIBLE_DEVICES)"));
    return loaded;
}

}  // namespace

const Result<Api>& Api::load() {
    static const Result<Api> loaded = start_driver();
    return loaded;
}

void* Api::find(const char* name) const { return dlsym(library, name); }

Result<> Api::checked(CUresult result, std::string_view action) const {
    if (result == CUDA_SUCCESS) return {};
    const char* text = nullptr;
    cuGetErrorString(result, &text);
    return fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Errc::exhausted : Errc::unavailable,
                "cannot {}: {} (CUDA error {})", action, text != nullptr ? text : "unknown", static_cast<int>(result));
}

Current::Current(CUcontext context) : pushed_(api().cuCtxPushCurrent(context) == CUDA_SUCCESS) {
    api().cuThreadExchangeStreamCaptureMode(&mode_);
}

Current::~Current() {
    api().cuThreadExchangeStreamCaptureMode(&mode_);
    CUcontext ours = nullptr;
    if (pushed_) api().cuCtxPopCurrent(&ours);
}

}  // namespace baton::transfer::cuda
