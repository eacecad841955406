#include "base/shared_library.hpp"

#include "base/error.hpp"

namespace baton {

Result<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& files, int mode) {
    for (const std::string& file : files) {
        if (void* handle = dlopen(file.c_str(), mode)) return SharedLibrary(handle);
    }
    return fail(Errc::unavailable, "{}", dlerror());
}

void* SharedLibrary::require(const char* name) {
    void* address = address_of(name);
    if (address == nullptr && complete_) complete_ = fail(Errc::unavailable, "the library has no {}", name);
    return address;
}

}  // namespace baton
