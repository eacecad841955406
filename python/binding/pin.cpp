#include "binding/pin.hpp"

#include "base/error.hpp"
#include "binding/interpreter.hpp"

namespace baton::python {
namespace {

[[noreturn]] void refuse(nb::handle object, std::string_view reason) {
    raise(fail(Errc::invalid_argument, "this {} {}", nb::inst_name(object).c_str(), reason));
}

constexpr std::string_view scattered =
    "is not contiguous; register the whole of its base, and name the parts with spans";

void require_host_memory(nb::handle object) {
    const int device = nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
    if (device == nb::device::cpu::value || device == nb::device::cuda_host::value ||
        device == nb::device::rocm_host::value) {
        return;
    }
    const std::string kind = device == nb::device::cuda::value   ? "CUDA"
                             : device == nb::device::rocm::value ? "ROCm"
                                                                 : std::format("DLPack device type {}", device);
    refuse(object, std::format("is in device memory ({}), and Baton moves only host memory", kind));
}

}  // namespace

Pin::Pin(nb::handle object) {
    const bool is_tensor = nb::hasattr(object, "__dlpack_device__");
    if (is_tensor) require_host_memory(object);
    if (PyObject_CheckBuffer(object.ptr()) != 0) {
        hold_buffer(object);
    } else if (is_tensor) {
        hold_tensor(object);
    } else {
        throw nb::type_error(
            std::format("{} is not a buffer or a DLPack tensor", nb::inst_name(object).c_str()).c_str());
    }
}

void Pin::Release::operator()(Py_buffer* buffer) const {
    PyBuffer_Release(buffer);
    delete buffer;
}

void Pin::hold_buffer(nb::handle object) {
    if (nb::getattr(nb::getattr(object, "dtype", nb::none()), "hasobject", nb::none()).is(Py_True)) {
        refuse(object, "holds pointers to Python objects, not data");
    }
    buffer_.reset(new Py_buffer{});
    // Not asking for the format lets in types that have none, such as bfloat16.
    if (PyObject_GetBuffer(object.ptr(), buffer_.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
    if (PyBuffer_IsContiguous(buffer_.get(), 'C') == 0) refuse(object, scattered);
    bytes_ = {static_cast<std::byte*>(buffer_->buf), static_cast<std::size_t>(buffer_->len)};
    read_only_ = buffer_->readonly != 0;
}

void Pin::hold_tensor(nb::handle object) {
    if (!nb::try_cast(object, tensor_, false)) {
        // If the tensor cannot be exported at all, its own error says why.
        object.attr("__dlpack__")();
        refuse(object, scattered);
    }
    bytes_ = {static_cast<std::byte*>(const_cast<void*>(tensor_.data())), tensor_.nbytes()};
    nb::ndarray<> writable;
    read_only_ = !nb::try_cast(object, writable, false);
}

}  // namespace baton::python
