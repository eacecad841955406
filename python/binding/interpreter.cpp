#include "binding/interpreter.hpp"

#include <pthread.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace baton::python {

void raise(const Error& error) {
    const nb::object type = nb::module_::import_("baton.errors").attr("BY_KIND")[to_text(to_string(error.code))];
    PyErr_SetObject(type.ptr(), to_text(error.message).ptr());
    throw nb::python_error();
}

nb::str to_text(std::string_view bytes) {
    PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "surrogateescape");
    if (text == nullptr) throw nb::python_error();
    return nb::steal<nb::str>(text);
}

std::string to_bytes(nb::handle object) {
    if (nb::isinstance<nb::str>(object)) return to_bytes(object.attr("encode")("utf-8", "surrogateescape"));
    Py_buffer view;
    if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
    const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&view, PyBuffer_Release);
    return {static_cast<const char*>(view.buf), static_cast<std::size_t>(view.len)};
}

std::chrono::nanoseconds to_duration(double seconds) {
    if (!(seconds >= 0)) raise(fail(Errc::invalid_argument, "a timeout must be 0 seconds or more, not {}", seconds));
    return from_seconds(seconds);
}

void restore_gil(PyThreadState* state) noexcept {
    try {
        PyEval_RestoreThread(state);
    } catch (...) {
        // An exiting interpreter before 3.14 ends a daemon thread with pthread_exit, whose unwinding would abort the
        // process at the first noexcept frame. Later ones park the thread, as this does.
        while (true) pause();
    }
}

unsigned fork_count() {
    static unsigned count = 0;
    [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { ++count; });
    return count;
}

}  // namespace baton::python
