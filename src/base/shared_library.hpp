#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "baton/result.hpp"

namespace baton {

/// A shared library that stays loaded.
class SharedLibrary {
public:
    /// The first of these files that loads. The error gives the loader's words for the last.
    static Result<SharedLibrary> open(const std::vector<std::string>& files, int mode = RTLD_NOW | RTLD_LOCAL);

    /// Null if it has none.
    [[nodiscard]] void* address_of(const char* name) const { return dlsym(handle_, name); }

    /// For a function that it must have.
    template <class Function>
    void find(Function*& function, const char* name) {
        function = reinterpret_cast<Function*>(require(name));
    }
    /// Fails if find() has missed one.
    [[nodiscard]] Result<> complete() const { return complete_; }

private:
    explicit SharedLibrary(void* handle) : handle_(handle) {}
    void* require(const char* name);

    void* handle_;
    Result<> complete_;
};

}  // namespace baton
