#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "baton/result.hpp"

/// What every binding needs of the interpreter. The engine never calls Python and never takes the GIL, so the agent's
/// lock and the GIL cannot deadlock.
namespace baton::python {

namespace nb = nanobind;

/// Raises the class in baton.errors that stands for this kind of error.
[[noreturn]] void raise(const Error& error);
[[noreturn]] inline void raise(const std::unexpected<Error>& failure) { raise(failure.error()); }

template <class T>
T value_or_raise(Result<T> result) {
    if (!result) raise(result.error());
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// Text from a peer need not be UTF-8. It survives the trip through to_text() and to_bytes().
nb::str to_text(std::string_view bytes);

/// The bytes of a str or of any contiguous buffer.
std::string to_bytes(nb::handle object);

std::chrono::nanoseconds to_duration(double seconds);

/// Takes the GIL back, or never returns if the interpreter is exiting.
void restore_gil(PyThreadState* state) noexcept;

template <class Work>
auto without_gil(Work&& work) {
    const std::unique_ptr<PyThreadState, decltype(&restore_gil)> released(PyEval_SaveThread(), restore_gil);
    return std::forward<Work>(work)();
}

/// How many times fork() lies between the process that loaded this module and this one.
unsigned fork_count();

/// One of the engine's handles. A forked child has the handle but not the thread behind it, and shares its sockets
/// with the parent: there it is never used and never destroyed.
template <class T>
class Handle {
public:
    explicit Handle(T value) : value_(std::make_unique<T>(std::move(value))) {}
    Handle(Handle&&) noexcept = default;
    ~Handle() {
        if (inherited()) std::ignore = value_.release();
    }

    [[nodiscard]] bool usable() const { return value_ && !inherited(); }

    /// With the GIL.
    [[nodiscard]] T& get() const {
        if (inherited())
            raise(Error{Errc::invalid_argument, "an agent does not survive fork(); make one in the child"});
        return *value_;
    }

    /// Calls `work` with the handle, and without the GIL.
    template <class Work>
    auto call(Work&& work) const {
        T& value = get();
        return without_gil([&] { return std::forward<Work>(work)(value); });
    }

private:
    [[nodiscard]] bool inherited() const { return forks_ != fork_count(); }

    std::unique_ptr<T> value_;
    unsigned forks_ = fork_count();
};

}  // namespace baton::python
