#include "transfer/cuda/api.hpp"

#include <boost/preprocessor/stringize.hpp>

namespace baton::transfer::cuda {
namespace {

constexpr int oldest_version = 12000;

Result<Api> start_driver() {
    auto library = SharedLibrary::open({"libcuda.so.1"});
    if (!library) {
        return fail(Errc::unavailable, "no NVIDIA driver ({}); install it, or start the container with its GPUs",
                    library.error().message);
    }
    Api loaded{std::move(*library)};
#define BATON_FIND(name) loaded.library.find(loaded.name, BOOST_PP_STRINGIZE(name));
    BATON_CUDA_CALLS(BATON_FIND)
#undef BATON_FIND
    int version = 0;
    if (!loaded.library.complete() || loaded.cuDriverGetVersion(&version) != CUDA_SUCCESS || version < oldest_version) {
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
